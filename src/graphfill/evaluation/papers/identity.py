"""All that decides what an estimator computes: its parameters and its code."""

import hashlib
import inspect
import sys
from pathlib import Path
from typing import Any

import numpy as np


class UnidentifiedError(Exception):
    """The code is in no file, as in a notebook, or a parameter is an object that could hold anything."""


def identity(value: Any) -> Any:
    """An estimator, or one of its parameters, as JSON that changes whenever its results could."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        kind = type(value)
        return {
            "class": f"{kind.__module__}.{kind.__qualname__}",
            "code": _code(kind),
            "parameters": identity(value.get_params(deep=False)),
        }
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key if isinstance(key, str) else repr(key): identity(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [identity(item) for item in value]
    if isinstance(value, str | int | float | None):
        return repr(value)
    raise UnidentifiedError


def _code(kind: type) -> str:
    """A digest of the class's methods as they are loaded, and of the source beside it and of graphfill's."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if file is None or kind.__module__ == "__main__" or "<locals>" in kind.__qualname__:
        raise UnidentifiedError
    digest = hashlib.sha256()
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        code = method.__code__
        constants = [constant for constant in code.co_consts if isinstance(constant, str | int | float)]
        digest.update(repr((name, code.co_code, code.co_names, constants)).encode())
    sources = set(Path(file).parent.glob("*.py"))
    for package in ("graphfill", kind.__module__.partition(".")[0]):
        for folder in getattr(sys.modules.get(package), "__path__", ()):
            sources.update(Path(folder).rglob("*.py"))
    for source in sorted(sources):
        digest.update(source.read_bytes())
    return digest.hexdigest()
