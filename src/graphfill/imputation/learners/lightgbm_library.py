"""LightGBM, on one thread."""

from functools import cache, lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

QUIET_AND_REPEATABLE = {
    "num_threads": 1,
    "verbose": -1,
    "deterministic": True,
    "force_col_wise": True,
    "enable_bundle": False,
    "feature_pre_filter": False,
    "metric": "none",
}


def load_lightgbm() -> Any:
    """The module. Its wheels need the system's OpenMP library."""
    try:
        import lightgbm
    except OSError as error:
        raise ImportError(
            "LightGBM needs the OpenMP library, which its wheels lack. Run `brew install libomp` on macOS, "
            "or `apt install libgomp1` on Debian and Ubuntu."
        ) from error
    return lightgbm


@lru_cache(256)
def booster_of(text: str) -> Any:
    """The model that LightGBM wrote as `text`. Predict with ``num_threads=1``."""
    lightgbm = load_lightgbm()
    # Reading a model takes no setting for threads, and would start one for each processor.
    with _loaded_thread_pools().limit(limits=1, user_api="openmp"):
        return lightgbm.Booster(model_str=text)


@cache
def _loaded_thread_pools() -> ThreadpoolController:
    """Finding them takes longer than a small fit."""
    return ThreadpoolController()
