"""Saved imputers of earlier formats in today's layout."""

from typing import Any

import numpy as np
from scipy.special import ndtri

CHANCES = np.concatenate([[0.001, 0.005, 0.02], np.linspace(0.05, 0.95, 19), [0.98, 0.995, 0.999]])


def from_format_1(saved: dict[str, Any]) -> None:
    """Rewrite `saved` in place as format 2: one submodel of all nodes, with the linear stages alone."""
    state = saved["state"]
    old = state.pop("model")
    submodel = {
        "scope": {"node_types": [], "excluded": []},
        "scaling": old["scaling"],
        "floor": old["floor"],
        "targets": [x | {"attributes": x["columns"], "ranked": False} for x in old["targets"]],
        "models": [_target_model(rule) for rule in old["rules"]],
        **dict.fromkeys(["projection", "view", "linear", "sources"]),
    }
    if (stages := old["estimators"]) is not None:
        view, regression = stages["view"], stages["regression"]
        submodel["view"] = view | {"components": view["summary"] | {"unit": view["unit"]}}
        submodel["linear"] = {
            "regression": regression | {"kernel": regression["features"]},
            "factors": stages["factors"],
        }
    state |= {"submodels": [submodel] if old["targets"] else [], "seed": 0}
    state["verdicts"] = [row | {"typical_error": "", "helped": ""} for row in state["verdicts"]]


def from_format_2(saved: dict[str, Any]) -> None:
    """Rewrite `saved` in place. One model filled every kind of column, and every gap."""
    saved["state"] = {"blocks": saved["state"], "tables": {"models": [], "seed": 0}, "matrix_encoding": None}
    saved["parameters"]["complete"] = True


def _target_model(rule: dict[str, Any]) -> dict[str, Any]:
    model = dict.fromkeys(["blend", "ranker", "particulars", "stack", "errors", "level_factors"])
    if rule["weights"].any():
        *walks, regression, factors = rule["weights"]
        model["blend"] = {
            "walks": np.array(walks),
            "regression": regression,
            "factors": factors,
            "joint": rule["joint"],
        }
    if (intervals := rule["intervals"]) is not None:
        # Only the ends of the 90% interval were kept, so the errors are taken as normal.
        ends, width = intervals["ends"], np.ptp(intervals["ends"])
        model["errors"] = {
            "slopes": np.insert(intervals["slopes"], -1, 0),
            "middle": 0.0,
            "width": 1.0,
            "centres": np.zeros(1),
            "quantiles": (ends.mean() + width / 2 * ndtri(CHANCES) / ndtri(0.95))[None],
            "counts": np.full(1, np.inf),
            "blind": float(np.ptp(intervals["blind"]) / width) if width > 0 else 0.0,
        }
    return model | {"fallback": 0.0, "radius": 0.0, "curve": rule["curve"]}
