"""A saved encoding of each earlier format in the layout of the next."""

from typing import Any


def from_format_1(saved: dict[str, Any]) -> None:
    """Rewrite `saved` in place. Its numbers are on the plain scale, with no outliers and no rules."""
    if saved["encoding"] is None:
        return
    saved["encoding"]["rules"] = []
    for field in saved["encoding"]["fields"]:
        field |= {"node_types": [], "relation": None}
        if field["kind"] in ("number", "date"):
            field["spread"] = field["scale"]
            field["scale"] = {"name": "plain", "offset": 0.0, "knots": [], "scores": []}
            field |= {"lower_fence": None, "upper_fence": None, "outliers": [], "n_outliers": 0}
        if field["kind"] == "number":
            field["choices"] = []
        if field["kind"] == "category":
            field["coded"] = False
        if field["kind"] == "text":
            field["idf"] = field.pop("rarity")


def from_format_2(saved: dict[str, Any]) -> None:
    """Rewrite `saved` in place. Its columns keep their kinds, and its dates are filled in whole seconds."""
    saved["table_relations"] = []
    if saved["encoding"] is None:
        return
    for rule in saved["encoding"]["rules"]:
        rule["within_range"] = False
    for field in saved["encoding"]["fields"]:
        field |= {"generated": False, "typed": False, "had_gaps": True, "marker_counts": {}, "drift": ""}
        if field["kind"] == "number":
            field |= {"may_be_code": False, "period": None, "is_rescaled": False}
        if field["kind"] == "date":
            field["decimals"] = 0
