"""Make the estimator that --method names."""

from collections.abc import Collection
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Literal

import graphfill
from graphfill.cli.options import Running
from graphfill.cli.output import say
from graphfill.errors import InputError, require_extra

if TYPE_CHECKING:
    from graphfill.graph import Graph

EPOCHS_MISPLACED = "--epochs applies only to --method amgc and --method saga."


def check_method(method: str, choices: Collection[str]) -> None:
    if method not in choices:
        raise InputError(f"--method must be one of {', '.join(choices)}, not {method!r}.")


def cluster_count(clusters: str) -> int | Literal["auto"]:
    if clusters != "auto" and not (clusters.isdecimal() and int(clusters) > 0):
        raise InputError(
            f"The number of clusters (-k) must be a positive whole number or auto, not {clusters!r}."
        )
    return "auto" if clusters == "auto" else int(clusters)


def make_clusterer(method: str, clusters: str, running: Running) -> Any:
    check_method(method, ("auto", "amgc"))
    count: Any = cluster_count(clusters)
    if method == "amgc" and count == "auto":
        raise InputError("AMGC needs the number of clusters. Pass -k, or let --method auto choose it.")
    estimator = graphfill.AMGC if method == "amgc" else graphfill.Clusterer
    return configured(estimator(n_clusters=count), **asdict(running))


def make_imputer(method: str, running: Running) -> Any:
    from graphfill.imputation import BASELINES, Imputer

    check_method(method, ("auto", "saga", *BASELINES))
    estimator = graphfill.SAGA if method == "saga" else BASELINES.get(method, Imputer)
    return configured(estimator(), **asdict(running))


def configured(
    model: Any, device: str | None, jobs: int | None, seed: int | None = None, epochs: int | None = None
) -> Any:
    """`model` with those of the flags that were given."""
    neural = "epochs" in model.get_params()
    if neural:
        require_extra("neural", "torch", type(model).__name__)
    elif epochs is not None:
        raise InputError(EPOCHS_MISPLACED)
    if jobs is not None and jobs < 1 and jobs != -1:
        raise InputError(f"--jobs must be a positive whole number, not {jobs}.")
    settings = {"random_state": seed, "device": device, "epochs": epochs}
    if not neural:
        settings["n_jobs"] = jobs
    elif jobs is not None and jobs != -1:
        import torch

        torch.set_num_threads(jobs)
    return model.set_params(**{name: value for name, value in settings.items() if value is not None})


def fit(model: Any, graph: "Graph") -> None:
    """Fit, and print what the model says of itself."""
    say(model.fit(graph).summary())
