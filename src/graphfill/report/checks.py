"""A check is one line under "Can I trust it?". These apply to clusters and fills alike."""

from collections.abc import Iterator
from typing import Any, Literal

from graphfill.registry import method_of
from graphfill.utils.wording import counted

Level = Literal["good", "fair", "poor", "note"]
Check = dict[str, str]


def check(level: Level, title: str, text: str) -> Check:
    return {"level": level, "title": title, "text": text}


def worst(checks: list[Check]) -> str:
    return next((level for level in ("poor", "fair") if any(x["level"] == level for x in checks)), "good")


def is_neural(model: object) -> bool:
    """Whether the model is trained in epochs, and so has `converged_` and `n_epochs_`."""
    method = method_of(model)
    return method is not None and method.location.startswith("neural.")


def convergence(model: Any) -> Iterator[Check]:
    if is_neural(model) and not model.converged_:
        text = f"Training had not settled after {counted(model.n_epochs_, 'epoch')}."
        yield check("fair", "Not converged", text)


def missing_at_random(load: dict[str, Any]) -> Iterator[Check]:
    if (degree := load["degree"]) and degree["differs"]:
        text = (
            f"Nodes without attributes have {degree['mean_without_attributes']:.1f} neighbours on average "
            f"and the rest {degree['mean_with_attributes']:.1f}, so the known values may not speak for them."
        )
        yield check("fair", "The gaps are not random", text)
