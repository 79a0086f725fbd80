"""Held-out values are hidden from every feature, learner and choice."""

import numpy as np
import pandas as pd
import pytest

from graphfill import Graph
from graphfill.compute.typed.memory import GraphInMemory
from graphfill.imputation.check.examples import Examples, Settings
from graphfill.imputation.features.store import FeatureStore
from graphfill.imputation.features.tables import Tables
from graphfill.imputation.readings import Reading
from graphfill.imputation.target import Target

N_PEOPLE = 600
TARGETS = {
    "number": lambda signal: signal,
    "small category": lambda signal: pd.qcut(signal, 3, labels=list("abc")).astype(object),
    "large category": lambda signal: pd.qcut(signal, 20, labels=list("abcdefghijklmnopqrst")).astype(object),
}


def planted_tables(as_target):
    """A grade that follows a person's club, friends, boss, day of joining and words."""
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"id": np.arange(N_PEOPLE), "club_id": rng.integers(30, size=N_PEOPLE)})
    days = rng.permutation(N_PEOPLE)
    topics = rng.integers(4, size=N_PEOPLE)
    people["joined"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    people["tags"] = [f"topic{topic};other{rng.integers(9)}" for topic in topics]
    signal = rng.normal(size=30)[people["club_id"]] + np.sin(days / 15) + 0.5 * topics
    people["grade"] = pd.Series(as_target(signal)).mask(rng.random(N_PEOPLE) < 0.2)
    order = np.argsort(signal)
    friends = pd.concat(
        pd.DataFrame({"person_id": order[:-step], "friend_id": order[step:]}) for step in (3, 11)
    )
    clubs = pd.DataFrame({"id": np.arange(30), "fee": rng.normal(size=30)})
    return {"people": people, "clubs": clubs, "friends": friends}


def examples_of(tables):
    graph = Graph.from_tables(tables, key="friends.friend_id=people.id")
    store = FeatureStore(Tables(graph, GraphInMemory(graph, graph.type_names, map)))
    settings = Settings(
        encoding=graph.encoding,
        most_examples=N_PEOPLE,
        enough_cases=60,
        wants_typical=True,
        is_asked_for=False,
        seed=0,
    )
    return Examples(Target(store, store.tables.fields["people.grade"]), settings)


@pytest.mark.parametrize("kind", TARGETS)
def test_shuffling_the_held_out_values_changes_no_guess(kind):
    tables = planted_tables(TARGETS[kind])
    examples = examples_of(tables)
    is_held = examples.ranks % 5 == 0
    reading = Reading.usual(examples.target.field)
    trial = examples.fit(reading, is_held)
    assert trial.pipeline.uses_walks
    assert trial.pipeline.sources

    held = np.asarray(examples.target.store.tables.graph.ids[examples.nodes[is_held]], int)
    people = tables["people"].copy()
    people.loc[held, "grade"] = np.roll(people.loc[held, "grade"], 1)
    shuffled = examples_of(tables | {"people": people})
    other = shuffled.fit(reading, is_held)

    np.testing.assert_array_equal(shuffled.nodes, examples.nodes)
    assert np.mean(shuffled.cells[is_held] != examples.cells[is_held]) > 0.5
    np.testing.assert_allclose(other.held_out.values, trial.held_out.values, atol=1e-5)
    for own, others in zip(
        trial.pipeline.predict(trial.held_out), other.pipeline.predict(other.held_out), strict=True
    ):
        np.testing.assert_allclose(others, own, atol=1e-4)
