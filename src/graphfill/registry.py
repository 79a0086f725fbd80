"""The one list of methods. Classes load on first use, so reading the list costs no import."""

from importlib import import_module
from typing import Any, Literal, NamedTuple

from graphfill.utils.parameters import check_choice

MethodTask = Literal["cluster", "impute", "embed"]


class RegisteredMethod(NamedTuple):
    """A method: what `--method` calls it, what it does, where its class is, and its name in a saved model."""

    name: str
    task: MethodTask
    package: str
    class_name: str
    saved_as: str

    @property
    def estimator(self) -> Any:
        """The class."""
        return getattr(import_module(f"graphfill.{self.package}"), self.class_name)


METHODS = (
    RegisteredMethod("auto", "cluster", "clustering", "Clusterer", saved_as="Clusterer"),
    RegisteredMethod("auto", "impute", "imputation", "Imputer", saved_as="Imputer"),
    RegisteredMethod("auto", "embed", "embedding", "Embedder", saved_as="Embedder"),
    RegisteredMethod("amgc", "cluster", "neural", "AMGC", saved_as="AMGC"),
    RegisteredMethod("saga", "impute", "neural", "SAGA", saved_as="SAGA"),
    RegisteredMethod("mean", "impute", "imputation", "ColumnMean", saved_as="ColumnMean"),
    RegisteredMethod("neighbours", "impute", "imputation", "NeighbourMean", saved_as="NeighbourMean"),
    RegisteredMethod(
        "propagation", "impute", "imputation", "FeaturePropagation", saved_as="FeaturePropagation"
    ),
    RegisteredMethod("pcfi", "impute", "imputation", "PCFI", saved_as="PCFI"),
    RegisteredMethod("arb", "impute", "imputation", "ARB", saved_as="ARB"),
    RegisteredMethod("diffusion", "impute", "imputation", "Diffusion", saved_as="Diffusion"),
)


def names(*tasks: MethodTask) -> tuple[str, ...]:
    """What `--method` takes for any of these tasks.

    >>> names("cluster")
    ('auto', 'amgc')
    """
    return tuple(dict.fromkeys(method.name for method in METHODS if method.task in tasks))


def find(name: str, *tasks: MethodTask) -> list[RegisteredMethod]:
    """The methods of this name among these tasks; "auto" is one for each task."""
    check_choice("--method", name, names(*tasks))
    return [method for method in METHODS if method.name == name and method.task in tasks]


def method_of(estimator: object) -> RegisteredMethod | None:
    """The entry of an estimator's own class, or None if the class is not graphfill's."""
    kind = type(estimator)
    for method in METHODS:
        # The name is compared first, so that no other method's package is imported.
        if method.class_name == kind.__name__ and method.estimator is kind:
            return method
    return None
