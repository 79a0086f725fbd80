"""Compiled code follows some of a model's arrays without bounds checks, so a wrong one must not reach it."""

import numpy as np
import pandas as pd
import pytest

import graphfill as gf
from graphfill.estimators.archive import read_archive, write_archive

FEATURE = 0
CHILD = 1


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """A graph with a number and a category of many levels to fill, and the file of its model."""
    rng = np.random.default_rng(0)
    x, y = rng.uniform(-2, 2, (2, 500))
    table = pd.DataFrame({"id": range(500), "x": x, "y": y, "z": np.sign(x * y) + rng.normal(0, 0.3, 500)})
    table["square"] = [f"s{row}-{column}" for row, column in zip(x.round(), y.round(), strict=True)]
    table.loc[rng.random(500) < 0.2, ["z", "square"]] = None
    graph = gf.Graph.from_table(table)
    path = tmp_path_factory.mktemp("model") / "model.gf"
    gf.Imputer(columns=["z", "square"]).fit(graph).save(path)
    return graph, path


def records_with(key, content):
    """Each dict within `content` that has this key."""
    if isinstance(content, dict):
        if content.get(key) is not None:
            yield content
        content = list(content.values())
    if isinstance(content, list):
        for item in content:
            yield from records_with(key, item)


def damaged_copies(path, key, damage):
    """A file for each record with this key, in which that record alone is damaged."""
    n_records = len(list(records_with(key, read_archive(path))))
    assert n_records
    for place in range(n_records):
        content = read_archive(path)
        damage(list(records_with(key, content))[place])
        write_archive(path.with_name("damaged.gf"), content)
        yield path.with_name("damaged.gf")


def link_past_the_end(trees):
    trees["links"][trees["links"][:, FEATURE] >= 0, CHILD] = 10**9


def link_back_to_the_root(trees):
    trees["links"][trees["links"][:, FEATURE] >= 0, CHILD] = 0


def number_leaves_past_the_table(trees):
    trees["first_leaves"] += 10**6


def move_the_roots(trees):
    trees["roots"] += 10**6


def cut_the_thresholds(trees):
    trees["thresholds"] = trees["thresholds"][:-1]


def cut_the_precision(gaussian):
    gaussian["precision"] = gaussian["precision"][:, :-1]


@pytest.mark.parametrize(
    ("key", "damage"),
    [
        ("links", link_past_the_end),
        ("links", link_back_to_the_root),
        ("links", number_leaves_past_the_table),
        ("links", move_the_roots),
        ("links", cut_the_thresholds),
        ("precision", cut_the_precision),
    ],
)
def test_arrays_that_do_not_fit_together_are_refused_on_loading(fitted, key, damage):
    _, path = fitted
    for damaged in damaged_copies(path, key, damage):
        with pytest.raises(gf.InputError, match="damaged"):
            gf.load(damaged)


def test_a_split_on_a_feature_that_does_not_exist_is_refused_before_it_is_followed(fitted):
    def split_on_nothing(trees):
        trees["links"][trees["links"][:, FEATURE] >= 0, FEATURE] = 10**9

    graph, path = fitted
    for damaged in damaged_copies(path, "links", split_on_nothing):
        with pytest.raises(gf.InputError, match="damaged"):
            gf.load(damaged).transform(graph)
