"""Make the estimator that --method names."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Literal

from graphfill import registry
from graphfill.cli.options import RunFlags
from graphfill.cli.output import say
from graphfill.errors import InputError, require_extra
from graphfill.utils.parameters import check_count

if TYPE_CHECKING:
    from graphfill.graph import Graph

EPOCHS_MISPLACED = "--epochs applies only to --method amgc and --method saga."


def cluster_count(clusters: str) -> int | Literal["auto"]:
    if clusters == "auto":
        return "auto"
    if not clusters.isdecimal() or int(clusters) == 0:
        raise InputError(
            f"The number of clusters (-k) must be a positive whole number or auto, not {clusters!r}."
        )
    return int(clusters)


def make_clusterer(method: str, clusters: str, run_flags: RunFlags) -> Any:
    (found,) = registry.find(method, "cluster")
    count = cluster_count(clusters)
    if method == "amgc" and count == "auto":
        raise InputError("AMGC needs the number of clusters. Pass -k, or let --method auto choose it.")
    return configured(found.estimator(n_clusters=count), **asdict(run_flags))


def make_imputer(method: str, run_flags: RunFlags) -> Any:
    (found,) = registry.find(method, "impute")
    return configured(found.estimator(), **asdict(run_flags))


def configured(
    model: Any, *, device: str | None, jobs: int | None, seed: int | None = None, epochs: int | None = None
) -> Any:
    """`model` with those of the flags that were given."""
    is_neural = "epochs" in model.get_params()
    if is_neural:
        require_extra("neural", "torch", type(model).__name__)
    elif epochs is not None:
        raise InputError(EPOCHS_MISPLACED)
    limits_threads = jobs not in (None, -1)
    if limits_threads:
        check_count("--jobs", jobs)

    settings = {"random_state": seed, "device": device, "epochs": epochs}
    if not is_neural:
        settings["n_jobs"] = jobs
    elif jobs and limits_threads:
        import torch

        torch.set_num_threads(jobs)
    return model.set_params(**{name: value for name, value in settings.items() if value is not None})


def fit(model: Any, graph: "Graph", **arguments: Any) -> None:
    """Fit, and print what the model says of itself."""
    say(model.fit(graph, **arguments).summary())
