"""The stages beyond the linear ones, on tables whose truth is known."""

import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score

import graphfill as gf
from graphfill.datasets import planted_graph
from graphfill.imputation.earlier.stack import SavedTrees


def blanked(table, columns, hidden):
    return table.assign(**{name: table[name].mask(hidden) for name in columns})


def fill(edges, truth, column, share=0.3, **options):
    """The fitted model, and the fills of a share of one column beside their truth."""
    hidden = np.random.default_rng(1).random(len(truth)) < share
    nodes = blanked(truth, [column], hidden)
    graph = gf.Graph.from_table(nodes, **options) if edges is None else gf.Graph.from_frames(edges, nodes)
    model = gf.Imputer(columns=column, complete=True)
    return model, model.fit_transform(graph)[column][: len(truth)][hidden], truth[column][hidden]


def test_trees_find_an_interaction_in_a_lone_table_and_are_saved(tmp_path):
    a, b, c = np.random.default_rng(0).normal(size=(3, 2500))
    truth = pd.DataFrame(
        {"id": range(2500), "a": a, "b": b, "c": c, "y": np.sin(2 * a) + np.abs(b) * (a > 0)}
    )
    model, fills, values = fill(None, truth, "y")
    assert r2_score(values, fills) > 0.95
    named = [source.removeprefix("the nearest rows by ") for source in model.importances_["source"]]
    assert list(dict.fromkeys(named))[:2] == ["a", "b"]
    model.save(tmp_path / "model")
    later = gf.Graph.from_table(truth.loc[fills.index].assign(y=np.nan), model=model)
    np.testing.assert_allclose(gf.load(tmp_path / "model").transform(later)["y"], fills, atol=0.05)


def test_without_openmp_there_are_no_trees(monkeypatch):
    class Broken:
        def find_spec(self, name, *_):
            if name == "lightgbm":
                raise OSError("libgomp.so.1: cannot open shared object file")

    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    monkeypatch.setattr(sys, "meta_path", [Broken(), *sys.meta_path])
    x = np.random.default_rng(0).normal(size=300)
    with pytest.warns(RuntimeWarning, match="libgomp1"):
        _, fills, values = fill(None, pd.DataFrame({"id": range(300), "x": x, "y": np.tanh(x)}), "y")
    assert r2_score(values, fills) > 0.8
    with pytest.raises(ImportError, match="libomp"):
        SavedTrees(np.arange(1), "saved trees").predict(x[:, None])


def test_a_small_table_uses_a_nearly_exact_relation():
    rng = np.random.default_rng(0)
    cost = rng.uniform(100, 9000, 70).round()
    truth = pd.DataFrame({"id": range(70), "cost": cost, "price": 2 * cost + rng.integers(0, 50, 70)})
    _, fills, values = fill(None, truth, "price")
    assert np.abs(fills - values).mean() < 20


def test_the_direction_and_the_name_of_a_relation_inform():
    rng, n = np.random.default_rng(0), 1200
    x, boss, friend = rng.normal(size=n), *((np.arange(n) + rng.integers(1, n, n)) % n for _ in range(2))
    edges = pd.DataFrame(
        {"source": [*range(n)] * 2, "target": [*boss, *friend], "relation": np.repeat(["boss", "friend"], n)}
    )
    model, fills, values = fill(edges, pd.DataFrame({"id": range(n), "x": x, "y": x[boss] + 0.1 * x}), "y")
    assert r2_score(values, fills) > 0.95
    assert model.verdicts_.loc["y", "helped"] == "x, by outgoing boss"


def test_own_words_fill_a_category_with_many_levels():
    rng = np.random.default_rng(0)
    kind, words = (
        rng.integers(40, size=1500),
        ["".join(rng.choice(list("abcdefghij"), 6)) for _ in range(300)],
    )
    texts = [" ".join(["a", words[x], "with", *rng.choice(words[40:], 5)]) for x in kind]
    truth = pd.DataFrame({"id": range(1500), "about": texts, "kind": [f"kind {x}" for x in kind]})
    model, fills, values = fill(None, truth, "kind")
    assert np.mean(fills == values) > 0.97
    assert model.verdicts_.loc["kind", "helped"] == "about"


def test_thousands_of_levels_are_filled_from_the_neighbours_and_stay_sparse():
    ends = sparse.kron(sparse.eye_array(1200), np.triu(np.ones((5, 5)), 1)).tocoo()
    ends.eliminate_zeros()
    truth = pd.DataFrame({"id": range(6000), "street": [f"S{x // 5}" for x in range(6000)]})
    edges = pd.DataFrame({"source": ends.row, "target": ends.col})
    model, fills, values = fill(edges, truth, "street")
    assert np.mean(fills == values) > 0.98
    (estimates,) = model.fill(gf.Graph.from_frames(edges, truth)).estimates()
    assert estimates.nnz <= 8 * 6000


def test_users_with_many_films_do_as_well_as_a_linear_model_on_the_links():
    rng = np.random.default_rng(0)
    seen = rng.random((1500, 200)) < 0.08
    age, hidden = seen @ rng.normal(size=200) + rng.normal(size=1500), rng.random(1500) < 0.3
    users = pd.DataFrame({"user_id": range(1500), "age": np.where(hidden, np.nan, age)})
    films = pd.DataFrame({"film_id": range(200), "length": rng.normal(size=200)})
    ratings = pd.DataFrame(np.argwhere(seen), columns=["user_id", "film_id"])
    filled = gf.Imputer().fit_transform(gf.Graph.from_frames(ratings, {"user": users, "film": films}))
    peer = RidgeCV().fit(seen[~hidden], age[~hidden]).score(seen[hidden], age[hidden])
    assert r2_score(age[hidden], filled["user"]["age"][hidden]) > peer - 0.02
    assert filled["film"].equals(films)


def test_a_signed_rating_informs():
    rng = np.random.default_rng(0)
    honesty, (source, target) = rng.normal(size=800), rng.integers(800, size=(2, 8000))
    edges = pd.DataFrame(
        {"source": source, "target": target, "rating": honesty[target] + rng.normal(size=8000)}
    )
    _, fills, values = fill(edges, pd.DataFrame({"id": range(800), "honesty": honesty}), "honesty")
    assert r2_score(values, fills) > 0.8


@pytest.fixture(scope="module")
def library():
    """Books in series, and each series on one shelf."""
    rng = np.random.default_rng(0)
    series, shelf = np.repeat(np.arange(150), 8), rng.integers(20, size=150)
    books = {
        "book_id": range(1200),
        "series_id": series,
        "shelf_id": shelf[series] + 100,
        "pages": rng.normal(size=1200),
    }
    return {
        "book": pd.DataFrame(books),
        "series": pd.DataFrame({"series_id": range(150), "price": rng.normal(size=150)}),
        "shelf": pd.DataFrame({"shelf_id": range(100, 120), "height": rng.normal(size=20)}),
    }


@pytest.mark.parametrize("by_series", [False, True])
def test_a_missing_key_gets_one_that_exists_and_the_check_hides_what_the_gaps_lack(library, by_series):
    truth, rng = library["book"], np.random.default_rng(1)
    hidden = np.repeat(rng.random(150) < 0.4, 8) if by_series else rng.random(1200) < 0.4
    graph, model = (
        gf.Graph.from_tables(library | {"book": blanked(truth, ["shelf_id"], hidden)}),
        gf.Imputer(columns="book.shelf_id", complete=True),
    )
    fills = model.fit_transform(graph)["book"]["shelf_id"][hidden]
    assert fills.isin(library["shelf"]["shelf_id"]).all()
    accuracy = np.mean(fills == truth["shelf_id"][hidden])
    assert by_series or accuracy > 0.98
    assert model.verdicts_["score"].item() == pytest.approx(accuracy, abs=0.12)
    assert model.trust(graph)["book"]["shelf_id_filled"].tolist() == hidden.tolist()


def test_a_mostly_zero_column_that_nothing_foretells_gets_zero():
    rng = np.random.default_rng(0)
    spend = (rng.lognormal(5, 1, 900) * (rng.random(900) < 0.2)).round(2)
    ends = sparse.triu(planted_graph(900).graph.adjacency).coords
    edges = pd.DataFrame({"source": ends[0], "target": ends[1]})
    model, fills, _ = fill(edges, pd.DataFrame({"id": range(900), "spend": spend}), "spend")
    assert (fills == 0).all()
    assert model.verdicts_["verdict"].item() == "none"


def test_a_mildly_skewed_column_is_not_filled_with_its_minimum():
    x, noise = np.random.default_rng(0).normal(size=(2, 90))
    truth = pd.DataFrame({"id": range(90), "x": x, "sales": (100 * np.exp(0.55 * x + 0.3 * noise)).round(2)})
    hidden = np.argsort(np.argsort(x)) < 3
    graph = gf.Graph.from_table(blanked(truth.assign(x=x - 2 * hidden), ["sales"], hidden))
    assert graph.find_fields("sales")[0].scale.name == "plain"
    fills = gf.Imputer(columns="sales").fit_transform(graph)["sales"][hidden]
    assert (fills > truth["sales"][~hidden].min()).all()


def streets(seed, n_rows, n_streets):
    """Houses whose agent is mostly one of their street's few, and whose size follows the street."""
    rng = np.random.default_rng(seed)
    street, level = rng.integers(n_streets, size=n_rows), rng.normal(size=n_streets)
    size = level[street] + rng.normal(size=n_rows)
    return pd.DataFrame(
        {
            "id": [f"h{row}" for row in range(n_rows)],
            "street": [f"s{x}" for x in street],
            "agent": [f"a{x}-{rng.geometric(0.3)}" for x in street],
            "size": size,
            "price": size + 2 * level[street] + rng.normal(size=n_rows),
        }
    )


def test_a_fitted_model_fills_shuffled_rows_alike():
    truth, rng = streets(0, 600, 80), np.random.default_rng(1)
    table = blanked(blanked(truth, ["size"], rng.random(600) < 0.3), ["price"], rng.random(600) < 0.3)
    model = gf.Imputer(columns=["size", "price"]).fit(gf.Graph.from_table(table, link_by="street"))
    first, second = (
        model.transform(gf.Graph.from_table(x, link_by="street")).set_index("id")
        for x in (table, table.sample(frac=1, random_state=0))
    )
    pd.testing.assert_frame_equal(first, second.loc[first.index], atol=1e-3)


def test_the_verdict_on_rare_levels_does_not_count_the_held_out_rows():
    excess = []
    for seed in range(3):
        model, fills, values = fill(None, streets(seed, 1500, 150), "agent", 0.5, link_by="street")
        excess.append(model.verdicts_["score"].item() - np.mean(fills == values))
    assert abs(np.mean(excess)) < 0.03


@pytest.mark.parametrize("n_streets", [8, 20])
def test_a_key_with_few_parents_gives_noise_no_skill(n_streets):
    scores = []
    for seed in range(3):
        noise = np.random.default_rng(9 + seed).normal(size=300)
        truth = streets(seed, 300, n_streets).drop(columns="agent").assign(noise=noise)
        scores.append(fill(None, truth, "noise", link_by="street")[0].verdicts_["score"].item())
    assert np.mean(scores) < 0.05


@pytest.mark.parametrize("prices", [[4.5, 12.0, 19.99, 45.0], np.arange(501, 9000) / 100])
def test_two_blank_factors_multiply_to_the_known_product(prices):
    rng = np.random.default_rng(0)
    truth = pd.DataFrame({"id": range(300), "qty": rng.integers(1, 9, 300), "price": rng.choice(prices, 300)})
    truth["total"] = (truth["qty"] * truth["price"]).round(2)
    graph = gf.Graph.from_table(blanked(truth, ["qty", "price"], rng.random(300) < 0.3))
    model = gf.Imputer(columns=["qty", "price"]).fit(graph)
    for filled in (model.transform(graph), *model.draws(graph, 1)):
        np.testing.assert_allclose((filled["qty"] * filled["price"]).to_numpy(float), truth["total"])
        assert filled["qty"].between(1, 8).all() and filled["price"].isin(prices).all()
