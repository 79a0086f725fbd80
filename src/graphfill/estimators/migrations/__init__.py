"""Rewrite the content of an earlier model format as today's. They see plain dicts, lists and arrays only."""

from typing import Any

from graphfill.estimators.migrations import clusterer, embedder, encoding, imputer


def migrated(saved: dict[str, Any]) -> dict[str, Any]:
    """`saved`, as `read_archive` gives it, changed in place to the current format."""
    if saved["version"] == 1:
        if saved["estimator"] == "Clusterer":
            clusterer.from_format_1(saved)
        if saved["estimator"] == "Imputer":
            imputer.from_format_1(saved)
        encoding.from_format_1(saved)
        if table := saved["encoding"]:
            saved["column_names"] = [*table["carried"], *(field["name"] for field in table["fields"])]
    if saved["version"] <= 2:
        encoding.from_format_2(saved)
    if saved["version"] <= 2 and saved["estimator"] == "Imputer":
        imputer.from_format_2(saved)
    if saved["version"] <= 2 and saved["estimator"] == "Clusterer":
        clusterer.from_format_2(saved)
    if saved["version"] <= 2 and saved["estimator"] == "Embedder":
        embedder.from_format_2(saved)
    return saved
