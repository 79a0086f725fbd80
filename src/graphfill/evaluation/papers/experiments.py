"""The papers' experiments: which methods run, on which graphs, in which variants."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from graphfill.evaluation.methods import METHOD_NAMES
from graphfill.evaluation.papers import published
from graphfill.neural import AMGC, SAGA

PAPERS_MISSING_SHARE = 0.6
IMPUTER_NAMES = tuple(name for name in METHOD_NAMES if name != "amgc")

_SAGA_ON_AMAZON = {"embedding_size": 400, "cross_entropy": True, "epochs": 8000, "validation_fraction": 0}
AUTHORS_SETTINGS: dict[tuple[str, str], dict[str, Any]] = {
    ("amgc", "pubmed"): {"epochs": 400},
    ("saga", "citeseer"): {"embedding_size": 512},
    ("saga", "amazon_computers"): _SAGA_ON_AMAZON,
    ("saga", "amazon_photo"): _SAGA_ON_AMAZON,
}
"""By method and graph. They belong to the benchmark; the estimators' defaults know no graph."""

ABLATIONS: dict[type, dict[str, dict[str, bool]]] = {
    AMGC: {
        "base": {"cluster_loss": False, "cluster_imputation": False},
        "no cluster loss": {"cluster_loss": False},
        "no imputation": {"cluster_imputation": False},
        "full": {},
    },
    SAGA: {
        "auto-encoder": {"dca": False, "hsr": False},
        "+DCA": {"hsr": False},
        "+HSR": {"dca": False},
        "pseudo-siamese": {"siamese": False},
        "full": {},
    },
}

SWEEPS: dict[type, dict[str, tuple[float, ...]]] = {
    AMGC: {"n_neighbours": (1, 2, 3, 4, 5), "edge_mask": (0.1, 0.3, 0.5, 0.7, 0.9)},
    SAGA: {"hops": (1, 3, 5, 7, 9), "n_neighbours": (1, 3, 5, 7, 9), "gamma": (1.0, 2.0, 5.0, 10.0, 20.0)},
}


class Variant(NamedTuple):
    """One row of an experiment: what is varied and its value, as labels, and what that changes."""

    parameter: str = ""
    value: str | float = ""
    settings: Mapping[str, Any] = {}
    missing: float = PAPERS_MISSING_SHARE
    task: str | None = None


def _as_it_is(estimator: Any, coarse: bool) -> list[Variant]:
    return [Variant()]


def _ablations(estimator: Any, coarse: bool) -> list[Variant]:
    ablations = ABLATIONS.get(type(estimator), {"full": {}})
    return [Variant("variant", name, settings=settings) for name, settings in ablations.items()]


def _missing_rates(estimator: Any, coarse: bool) -> list[Variant]:
    shares = _points(tuple(tenths / 10 for tenths in range(1, 10)), PAPERS_MISSING_SHARE, coarse)
    return [Variant("missing", share, missing=share) for share in shares]


def _sweeps(estimator: Any, coarse: bool) -> list[Variant]:
    """One parameter at a time. The paper judges gamma by classification."""
    return [
        Variant(name, value, settings={name: value}, task="classification" if name == "gamma" else None)
        for name, values in SWEEPS.get(type(estimator), {}).items()
        for value in _points(values, getattr(estimator, name), coarse)
    ]


def _points(values: tuple[float, ...], usual: float, coarse: bool) -> list[float]:
    """The values to try: all of them, or only both ends and the usual one."""
    return sorted({values[0], usual, values[-1]} if coarse else values)


class Experiment(NamedTuple):
    """The default methods, and for each task the papers' graphs. An imputer takes the last task."""

    methods: tuple[str, ...]
    datasets: Mapping[str, tuple[str, ...]]
    variants: Callable[[Any, bool], list[Variant]] = _as_it_is


_CLUSTERING_GRAPHS = {"clustering": tuple(published.AMGC_CLUSTERING)}
_PROFILING_GRAPHS = {"profiling": tuple(published.SAGA_PROFILING)}
_PLOTTED_GRAPHS = {"clustering": ("cora", "coauthor_cs"), "profiling": ("cora", "citeseer")}

EXPERIMENTS = {
    "clustering": Experiment(tuple(name for name in METHOD_NAMES if name != "saga"), _CLUSTERING_GRAPHS),
    "profiling": Experiment(IMPUTER_NAMES, _PROFILING_GRAPHS),
    "classification": Experiment(IMPUTER_NAMES, {"classification": tuple(published.SAGA_CLASSIFICATION)}),
    "ablation": Experiment(("amgc", "saga"), _CLUSTERING_GRAPHS | _PROFILING_GRAPHS, _ablations),
    "missing-rate": Experiment(("auto", "amgc", "saga"), _PLOTTED_GRAPHS, _missing_rates),
    "sensitivity": Experiment(("amgc", "saga"), _PLOTTED_GRAPHS, _sweeps),
    "embedding": Experiment(("auto", "amgc", "saga"), _PLOTTED_GRAPHS | {"profiling": ("cora",)}),
}
