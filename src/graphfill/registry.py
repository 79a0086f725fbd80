"""The one list of methods. Classes load on first use, so reading the list costs no import."""

from importlib import import_module
from typing import Any, Literal, NamedTuple

from graphfill.utils.parameters import check_choice

Task = Literal["cluster", "impute", "embed"]


class Method(NamedTuple):
    """A method: what `--method` calls it, what it does, where its class is, and its name in a saved model."""

    name: str
    task: Task
    location: str
    saved_as: str

    @property
    def class_name(self) -> str:
        return self.location.rpartition(".")[2]

    @property
    def estimator(self) -> Any:
        """The class."""
        return getattr(import_module(f"graphfill.{self.location.rpartition('.')[0]}"), self.class_name)


METHODS = (
    Method("auto", "cluster", "clustering.Clusterer", saved_as="Clusterer"),
    Method("auto", "impute", "imputation.Imputer", saved_as="Imputer"),
    Method("auto", "embed", "embedding.Embedder", saved_as="Embedder"),
    Method("amgc", "cluster", "neural.AMGC", saved_as="AMGC"),
    Method("saga", "impute", "neural.SAGA", saved_as="SAGA"),
    Method("mean", "impute", "imputation.ColumnMean", saved_as="ColumnMean"),
    Method("neighbours", "impute", "imputation.NeighbourMean", saved_as="NeighbourMean"),
    Method("propagation", "impute", "imputation.FeaturePropagation", saved_as="FeaturePropagation"),
    Method("pcfi", "impute", "imputation.PCFI", saved_as="PCFI"),
    Method("arb", "impute", "imputation.ARB", saved_as="ARB"),
    Method("diffusion", "impute", "imputation.Diffusion", saved_as="Diffusion"),
)


def names(*tasks: Task) -> tuple[str, ...]:
    """What `--method` takes for any of these tasks.

    >>> names("cluster")
    ('auto', 'amgc')
    """
    return tuple(dict.fromkeys(method.name for method in METHODS if method.task in tasks))


def find(name: str, *tasks: Task) -> list[Method]:
    """The methods of this name among these tasks; "auto" is one for each task."""
    check_choice("--method", name, names(*tasks))
    return [method for method in METHODS if method.name == name and method.task in tasks]


def method_of(estimator: object) -> Method | None:
    """The entry of an estimator's own class, or None if the class is not graphfill's."""
    kind = type(estimator)
    return next((x for x in METHODS if x.class_name == kind.__name__ and x.estimator is kind), None)
