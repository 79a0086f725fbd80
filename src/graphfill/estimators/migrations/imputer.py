"""Saved imputers of earlier formats in today's layout."""

from typing import Any

import numpy as np
from scipy.special import ndtri

FORMAT_2_CHANCES = np.concatenate([[0.001, 0.005, 0.02], np.linspace(0.05, 0.95, 19), [0.98, 0.995, 0.999]])
STACK_KEYS = ("ranker", "particulars", "stack", "fallback", "radius", "level_factors")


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
    stages = old["estimators"]
    if stages is not None:
        view = stages["view"]
        regression = stages["regression"]
        submodel["view"] = view | {"components": view["summary"] | {"unit": view["unit"]}}
        submodel["linear"] = {
            "regression": regression | {"kernel": regression["features"]},
            "factors": stages["factors"],
        }
    state |= {"submodels": [submodel] if old["targets"] else [], "seed": 0}
    state["verdicts"] = [row | {"typical_error": "", "helped": ""} for row in state["verdicts"]]


def from_format_2(saved: dict[str, Any]) -> None:
    """Rewrite `saved` in place. One model filled every kind of column, and every gap."""
    state = saved["state"]
    state["stacks"] = [_stacks(submodel) for submodel in state["submodels"]]
    saved["state"] = {"blocks": state, "tables": {"models": [], "seed": 0}, "matrix_encoding": None}
    saved["parameters"]["complete"] = True


def _stacks(submodel: dict[str, Any]) -> dict[str, Any]:
    """Take out of a submodel what today's fits lack."""
    targets = []
    for target, model in zip(submodel["targets"], submodel["models"], strict=True):
        own = {key: model.pop(key) for key in STACK_KEYS}
        own["ranked"] = target.pop("ranked")
        own["joint"] = model["blend"].pop("joint") if model["blend"] else np.zeros(3)
        own["log_error_slope"] = 0.0
        if model["errors"] is not None:
            slopes = model["errors"]["slopes"]
            own["log_error_slope"] = float(slopes[-2])
            model["errors"]["slopes"] = np.delete(slopes, -2)
        targets.append(own)
    return {"sources": submodel.pop("sources"), "targets": targets}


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
    intervals = rule["intervals"]
    if intervals is not None:
        # Only the ends of the 90% interval were kept, so the errors are taken as normal.
        ends = intervals["ends"]
        width = np.ptp(ends)
        model["errors"] = {
            "slopes": np.insert(intervals["slopes"], -1, 0),
            "middle": 0.0,
            "width": 1.0,
            "centres": np.zeros(1),
            "quantiles": (ends.mean() + width / 2 * ndtri(FORMAT_2_CHANCES) / ndtri(0.95))[None],
            "counts": np.full(1, np.inf),
            "blind": float(np.ptp(intervals["blind"]) / width) if width > 0 else 0.0,
        }
    return model | {"fallback": 0.0, "radius": 0.0, "curve": rule["curve"]}
