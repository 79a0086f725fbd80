from dataclasses import dataclass
from typing import NamedTuple

import pytest

from graphfill.utils.records import from_plain, saved_as, to_plain


class Point(NamedTuple):
    x: int
    y: int


@saved_as(corners="points")
@dataclass
class Shape:
    name: str
    corners: list[Point]
    centre: Point | None


def test_nested_records_are_saved_under_their_field_names_unless_renamed():
    shape = Shape(name="line", corners=[Point(1, 2), Point(3, 4)], centre=None)
    plain = {"name": "line", "points": [{"x": 1, "y": 2}, {"x": 3, "y": 4}], "centre": None}
    assert to_plain(shape) == plain
    assert from_plain(Shape, plain) == shape


def test_the_order_of_the_fields_is_no_part_of_the_format():
    class Reordered(NamedTuple):
        y: int
        x: int

    assert from_plain(Reordered, to_plain(Point(x=1, y=2))) == Reordered(x=1, y=2)


def test_a_key_for_a_field_that_is_gone_is_refused():
    with pytest.raises(TypeError, match="no field called 'z'"):
        saved_as(z="depth")(Point)
