"""A table that comes alone is an edge list only on good evidence."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from graphfill import InputError, read

N_ROWS = 240
RING = pd.DataFrame({"from": range(1, 21), "to": [*range(2, 21), 1]})


def frame(**makers):
    rng = np.random.default_rng(0)
    return pd.DataFrame({name: make(rng) for name, make in makers.items()})


def numbers(low, high):
    return lambda rng: rng.integers(low, high, N_ROWS)


def names(prefix, count):
    return lambda rng: [f"{prefix} {number}" for number in rng.integers(count, size=N_ROWS)]


def choices(*values):
    return lambda rng: rng.choice(values, N_ROWS)


def fractions(rng):
    return rng.normal(50, 9, N_ROWS).round(1)


def with_gaps(rng):
    return np.where(rng.random(N_ROWS) < 0.2, np.nan, fractions(rng))


def counter(_):
    return 1000 + np.arange(N_ROWS)


def days(rng):
    return pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.permutation(N_ROWS), "D")


def visits(score):
    return frame(
        patient_id=lambda _: np.arange(N_ROWS) // 4 + 1,
        visit_number=lambda _: np.arange(N_ROWS) % 4 + 1,
        score=score,
    )


AGREEMENT = choices("never", "seldom", "often", "always")
TABLES = {
    "houses": frame(
        id=counter, rooms=numbers(1, 6), baths=numbers(1, 5), age=numbers(1, 90), price=fractions
    ),
    "houses without ids": frame(rooms=numbers(1, 6), baths=numbers(1, 5), age=numbers(1, 90)),
    "an id and a number": frame(id=counter, rooms=numbers(1, 6)),
    "visits": visits(fractions),
    "visits with gaps": visits(with_gaps),
    "two flags": frame(
        age=numbers(20, 70), member=choices(True, False), left=choices(True, False), x=fractions
    ),
    "a date and a price": frame(date=days, price=fractions),
    "a count by year": frame(year=counter, births=numbers(3000, 4000)),
    "birds": frame(
        species=names("kind", 3), island=names("isle", 3), bill=fractions, mass=numbers(3000, 5000)
    ),
    "answers on one scale": frame(q1=AGREEMENT, q2=AGREEMENT, age=numbers(20, 70)),
    "periods": frame(id=counter, **{"from": days, "to": days}, rate=with_gaps),
    "heights of kin": frame(parent=fractions, child=fractions),
    "a source and a label": frame(source=choices("web", "shop"), spend=fractions, target=choices(0, 1)),
    "a row for each student": frame(student_id=counter, school_id=numbers(1, 9), mark=fractions),
    "staff with gaps": RING.set_axis(["employee_id", "manager_id"], axis=1).assign(age=[30, None] * 10),
}
EDGE_LISTS = {
    "payments": RING.set_axis(["payer", "payee"], axis=1).assign(amount=2.5, fee=0.5).reset_index(names="id"),
    "firms": RING.set_axis(["debtor", "creditor"], axis=1).map("firm {}".format).assign(year=2020, debt=2.5),
    "ratings": pd.DataFrame(product((7, 8), range(500, 510)), columns=["user_id", "item_id"]).assign(stars=3),
    "staff": RING.set_axis(["employee_id", "manager_id"], axis=1).assign(since=2020),
    "numbered ids": RING.set_axis(["numeric_id_1", "numeric_id_2"], axis=1),
    "many scores": RING.set_axis(["protein1", "protein2"], axis=1)
    .map("P{}".format)
    .assign(**dict.fromkeys("abcdef", 0.5)),
    "appearances": pd.DataFrame(product("ab", "qrstuvwxyz"), columns=["hero", "comic"]).map("the {}".format),
    "usual names beside gaps": RING.assign(note=["late", None] * 10),
}
UNCLEAR = {
    "words that pair up": pd.DataFrame(product("abc", "xy"), columns=["plant", "insect"]).assign(visits=4),
    "numbers that share a range": frame(before=numbers(0, 60), after=numbers(0, 60)),
    "matches with gaps": frame(home_team=names("club", 40), away_team=names("club", 40), crowd=with_gaps),
}


@pytest.fixture
def saved(tmp_path):
    def saved(table, name="data.csv"):
        table.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return saved


@pytest.mark.parametrize("name", TABLES)
def test_a_table_of_nodes_is_not_taken_for_edges(saved, name):
    table = TABLES[name]
    graph = read(saved(table))
    assert (graph.n_nodes, graph.n_edges) == (len(table), 0)
    assert graph.table.columns.tolist() == table.columns.tolist()
    assert "is read as a table of nodes" in str(graph)


@pytest.mark.parametrize("name", EDGE_LISTS)
def test_an_edge_list_is_not_taken_for_nodes(saved, name):
    path = saved(EDGE_LISTS[name])
    assert read(path).n_edges == 20
    assert read(path, no_edges=True).n_edges == 0


@pytest.mark.parametrize("name", UNCLEAR)
def test_mixed_evidence_is_a_question(saved, name):
    path = saved(UNCLEAR[name])
    with pytest.raises(InputError, match=r"--source and --target.*--no-edges"):
        read(path)
    assert read(path, no_edges=True).n_nodes == len(UNCLEAR[name])


def test_a_file_that_is_called_edges_settles_mixed_evidence(saved):
    assert read(saved(RING.set_axis(["debtor", "creditor"], axis=1), "loan_edges.csv")).n_edges == 20
