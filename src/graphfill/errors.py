"""The errors that users are meant to read. The command line prints them and exits with status 2."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec


class InputError(ValueError):
    """The data or an argument cannot be used. The message names the cause and the remedy."""


class DriftWarning(UserWarning):
    """A model is applied to a column whose values are far from those that it was fitted to."""


class MissingExtraError(ImportError):
    """A feature needs an optional dependency that is not installed."""


def require_extra(extra: str, module: str, feature: str) -> None:
    """Stop with the install command unless `module`, which the extra brings, is installed."""
    if find_spec(module) is None:
        raise MissingExtraError(
            f"{feature} needs the package {module}, which is not installed. "
            f'In the graphfill folder, run: pip install ".[{extra}]"'
        )


@contextmanager
def located(place: str) -> Iterator[None]:
    """Start the message of any `InputError` in the block with the file or table that it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
