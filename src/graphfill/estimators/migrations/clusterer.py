"""A saved Clusterer of an earlier format in the layout of the next."""

from typing import Any

import numpy as np


def from_format_1(saved: dict[str, Any]) -> None:
    """Rewrite `saved` in place as a hierarchy of one level, on the weights as given.

    Format 1 kept no order of merges, so the smallest clusters merge first.
    """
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


def from_format_2(saved: dict[str, Any]) -> None:
    """Rewrite `saved` in place."""
    state = saved["state"]
    n_clusters = int(state["hierarchy"]["levels"][:, state["level"]].max()) + 1
    model = state["model"]
    if model is None:
        outcome = "blocks"
        state["placer"]["objective"] = state["placer"].pop("likelihood") | {"attraction": 0.0}
        state["placer"] |= {"doubt": np.zeros(n_clusters), "n_options": state["memberships"].shape[1] // 2}
        if state["mapping"] is None:
            state["placer"] |= {"mean": np.zeros(1, np.float32), "axes": np.zeros((1, 0), np.float32)}
    else:
        outcome = "attributes" if state["source"] == "attributes" else "search"
        model["offsets"] = np.zeros(len(model["mixture"]["prior"]), np.float32)
        state |= {"mapping": model.pop("mapping"), "placer": None}
    state |= {
        "outcome": outcome if state.pop("has_structure") else "none",
        "numbers": np.arange(n_clusters),
        "plan": None,
        "changes": None,
    }
    guessed = np.bincount(
        state["hierarchy"]["levels"][state["finest"], state["level"]],
        (state["evidence"] == 0) & (state["finest"] >= 0),
        n_clusters,
    )
    for profile, count in zip(state["profiles"], guessed, strict=True):
        profile |= {"activity": [], "guessed": int(count)}
