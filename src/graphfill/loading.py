"""Open a saved model."""

import os
from importlib import import_module
from typing import Any

from graphfill.archive import DAMAGE, damaged, read_archive
from graphfill.errors import InputError

# Only these classes are ever made from a file.
ESTIMATORS = {
    "Clusterer": "clustering",
    "AMGC": "neural",
    "SAGA": "neural",
    **dict.fromkeys(
        ["Imputer", "ColumnMean", "NeighbourMean", "FeaturePropagation", "PCFI", "ARB", "Diffusion"],
        "imputation",
    ),
}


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
        name, parameters = saved["estimator"], saved["parameters"]
        model = (
            getattr(import_module(f"graphfill.{ESTIMATORS[name]}"), name)() if name in ESTIMATORS else None
        )
        if model is not None and parameters.keys() <= model.get_params().keys():
            return model.set_params(**parameters)._load(saved)
    except DAMAGE as error:
        raise damaged(path) from error
    raise InputError(
        f"The model {path} has a method or a setting that this graphfill lacks, "
        "so it was probably saved by a newer one. Upgrade graphfill."
    )
