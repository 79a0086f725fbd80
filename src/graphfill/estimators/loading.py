"""Open a saved model."""

import os
from typing import Any

from graphfill.errors import InputError
from graphfill.estimators.archive import SIGNS_OF_DAMAGE, damaged, read_archive
from graphfill.estimators.migrations import migrated
from graphfill.registry import METHODS


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that `model.save` or `--save` wrote, ready for `predict` or `transform`.

    The file holds no code and no pickle. The model runs on this machine's defaults, whatever device or
    cluster it was fitted on; change that with `set_params`.

    Raises
    ------
    InputError
        If the file is not a model, is damaged, comes from a newer release or cannot fit in memory.
    """
    saved = read_archive(path)
    try:
        model = _restored(saved)
    except SIGNS_OF_DAMAGE as error:
        raise damaged(path) from error
    if model is None:
        raise InputError(
            f"The model {path} has a method or a setting that this graphfill lacks, "
            "so it was probably saved by a newer one. Upgrade graphfill."
        )
    return model


def _restored(saved: dict[str, Any]) -> Any:
    """The fitted estimator, or None if its method or one of its parameters is unknown."""
    # Only the registry's classes are ever made from a file.
    method = next((method for method in METHODS if method.saved_as == saved["estimator"]), None)
    if method is None:
        return None
    saved = migrated(saved)
    model = method.estimator()
    if saved["parameters"].keys() - model.get_params().keys():
        return None
    return model.set_params(**saved["parameters"])._load(saved)
