"""What the report needs to know of the method that made a result."""

from graphfill.registry import method_of


def is_neural(model: object) -> bool:
    """Whether the model is trained in epochs, and so has `converged_`, `n_epochs_` and `embedding_`."""
    method = method_of(model)
    return method is not None and method.location.startswith("neural.")
