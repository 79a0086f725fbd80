"""Make the estimator that --method names."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import graphfill
from graphfill.cli.options import Running
from graphfill.cli.output import say
from graphfill.errors import InputError, require_extra

if TYPE_CHECKING:
    from graphfill.graph import Graph


def check_method(method: str, choices: Collection[str]) -> None:
    if method not in choices:
        raise InputError(f"--method must be one of {', '.join(choices)}, not {method!r}.")


def make_clusterer(method: str, clusters: str, running: Running) -> Any:
    check_method(method, ("auto", "amgc"))
    if clusters != "auto" and not (clusters.isdecimal() and int(clusters) > 0):
        raise InputError(
            f"The number of clusters (-k) must be a positive whole number or auto, not {clusters!r}."
        )
    if method == "amgc" and clusters == "auto":
        raise InputError("AMGC needs the number of clusters. Pass -k, or let --method auto choose it.")
    estimator = graphfill.AMGC if method == "amgc" else graphfill.Clusterer
    return _configured(estimator(n_clusters=clusters if clusters == "auto" else int(clusters)), running)


def make_imputer(method: str, running: Running) -> Any:
    from graphfill.imputation import BASELINES, Imputer

    check_method(method, ("auto", "saga", *BASELINES))
    return _configured(graphfill.SAGA() if method == "saga" else BASELINES.get(method, Imputer)(), running)


def _configured(model: Any, running: Running) -> Any:
    neural = "epochs" in model.get_params()
    if neural:
        require_extra("neural", "torch", type(model).__name__)
    elif running.epochs is not None:
        raise InputError("--epochs applies only to --method amgc and --method saga.")
    if running.jobs is not None and running.jobs < 1 and running.jobs != -1:
        raise InputError(f"--jobs must be a positive whole number, not {running.jobs}.")
    settings = {"random_state": running.seed, "device": running.device, "epochs": running.epochs}
    if not neural:
        settings["n_jobs"] = running.jobs
    elif running.jobs not in (None, -1):
        import torch

        torch.set_num_threads(int(running.jobs or 1))
    return model.set_params(**{name: value for name, value in settings.items() if value is not None})


def fit(model: Any, graph: "Graph") -> None:
    """Fit, and print what the model says of itself."""
    model.fit(graph)
    if hasattr(model, "summary"):
        say(model.summary())
