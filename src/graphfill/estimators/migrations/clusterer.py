"""A saved clusterer of format 1 in today's layout: a hierarchy of one level, on the weights as given."""

from typing import Any

import numpy as np


def from_format_1(saved: dict[str, Any]) -> None:
    """Rewrite `saved` in place. Format 1 kept no order of merges, so the smallest clusters merge first."""
    state = saved["state"]
    probabilities = state.pop("probabilities")
    labels, clusters = probabilities.argmax(axis=1), np.arange(probabilities.shape[1])
    state["model"]["temperatures"] = np.ones(len(clusters), np.float32)
    state["hierarchy"] = {
        "levels": clusters[:, None],
        "sizes": np.bincount(labels, minlength=len(clusters)),
        "merges": np.column_stack([clusters[:-1], clusters[1:]])[::-1],
    }
    state |= {
        "level": 0,
        "finest": labels,
        "memberships": probabilities,
        "confidence": probabilities.max(axis=1),
    }
    for profile in state["profiles"]:
        marks = [f"{'+' if mark['effect'] > 0 else '-'}{mark['name']}" for mark in profile["attributes"][:3]]
        profile |= {"name": ", ".join(marks), "member_names": [""] * len(profile["members"])}
    state |= dict.fromkeys(["placer", "mapping", "layers"])
