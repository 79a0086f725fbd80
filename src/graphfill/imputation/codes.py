"""Integers that the check found to be codes, and the rules that do not suit them."""

from collections.abc import Mapping

import numpy as np

from graphfill.columns import Encoding, Field, Number
from graphfill.imputation.check.scorecard import level_names
from graphfill.imputation.column_model import ColumnModel


def without_orders_on_codes(encoding: Encoding, models: Mapping[str, ColumnModel]) -> Encoding:
    """An order moves a fill to the nearest integer that it allows, which may be nobody's code.

    Where the codes are consecutive, as small counts are, it is always one, so those orders stay.
    """
    coded = {
        field.name
        for field in encoding.fields
        if field.name in models and _has_codes_apart(field, models[field.name])
    }
    rules = [rule for rule in encoding.rules if rule.kind != "order" or coded.isdisjoint(rule.columns)]
    return encoding.with_rules(rules)


def _has_codes_apart(field: Field, model: ColumnModel) -> bool:
    if not isinstance(field, Number) or not model.reading.has_levels:
        return False
    return bool(np.any(np.diff(level_names(field, model.reading)) > 1))
