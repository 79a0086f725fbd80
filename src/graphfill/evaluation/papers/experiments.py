"""The papers' experiments: which methods run, on which graphs, in which variants."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from graphfill.evaluation.papers import published
from graphfill.evaluation.papers.methods import NAMES
from graphfill.neural import AMGC, SAGA

MISSING = 0.6
IMPUTERS = tuple(name for name in NAMES if name != "amgc")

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
    missing: float = MISSING
    task: str | None = None


def _as_it_is(estimator: Any, coarse: bool) -> list[Variant]:
    return [Variant()]


def _ablations(estimator: Any, coarse: bool) -> list[Variant]:
    return [Variant("variant", *entry) for entry in ABLATIONS.get(type(estimator), {"full": {}}).items()]


def _missing_rates(estimator: Any, coarse: bool) -> list[Variant]:
    shares = _points(tuple(tenths / 10 for tenths in range(1, 10)), MISSING, coarse)
    return [Variant("missing", share, missing=share) for share in shares]


def _sweeps(estimator: Any, coarse: bool) -> list[Variant]:
    """One parameter at a time. The paper judges gamma by classification."""
    return [
        Variant(name, value, {name: value}, task="classification" if name == "gamma" else None)
        for name, values in SWEEPS.get(type(estimator), {}).items()
        for value in _points(values, getattr(estimator, name), coarse)
    ]


def _points(values: tuple[float, ...], usual: float, coarse: bool) -> list[float]:
    return sorted({values[0], usual, values[-1]} if coarse else values)


class Experiment(NamedTuple):
    """The default methods, and for each task the papers' graphs. An imputer takes the last task."""

    methods: tuple[str, ...]
    datasets: Mapping[str, tuple[str, ...]]
    variants: Callable[[Any, bool], list[Variant]] = _as_it_is


_CLUSTERING = {"clustering": tuple(published.AMGC)}
_PROFILING = {"profiling": tuple(published.SAGA_PROFILING)}
_FIGURES = {"clustering": ("cora", "coauthor_cs"), "profiling": ("cora", "citeseer")}

EXPERIMENTS = {
    "clustering": Experiment(tuple(name for name in NAMES if name != "saga"), _CLUSTERING),
    "profiling": Experiment(IMPUTERS, _PROFILING),
    "classification": Experiment(IMPUTERS, {"classification": tuple(published.SAGA_CLASSIFICATION)}),
    "ablation": Experiment(("amgc", "saga"), _CLUSTERING | _PROFILING, _ablations),
    "missing-rate": Experiment(("auto", "amgc", "saga"), _FIGURES, _missing_rates),
    "sensitivity": Experiment(("amgc", "saga"), _FIGURES, _sweeps),
    "embedding": Experiment(("auto", "amgc", "saga"), _FIGURES | {"profiling": ("cora",)}),
}
