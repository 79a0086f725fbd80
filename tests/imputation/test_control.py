"""`columns`, `min_confidence` and draws, and the trust in a skewed column and in gaps out of reach."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.metrics import r2_score

import graphfill as gf
from graphfill.datasets import planted_graph
from graphfill.imputation.prediction import Predictor
from graphfill.masks import cell_mask


@pytest.fixture(scope="module")
def customers():
    """A graph with half of its rows blank, its truth, which rows those are, and a model that fills all."""
    planted, group = planted_graph(5000, 6, degree=6, inside=0.8, n_columns=1)
    rng, ends = np.random.default_rng(0), sparse.triu(planted.adjacency).coords
    taste = rng.normal(size=5000)
    truth = pd.DataFrame(
        {
            "id": range(5000),
            "spend": np.exp(5 + 0.5 * group + taste * (0.5 + 0.1 * group)).round(2),
            "visits": group + taste + rng.normal(0, 0.3, 5000),
            "plan": np.where(rng.random(5000) < 0.05, "gold", np.where(group < 3, "free", "basic")),
        }
    )
    hidden = rng.random(5000) < 0.5
    graph = gf.Graph.from_frames(pd.DataFrame({"source": ends[0], "target": ends[1]}), truth).hide(~hidden)
    return graph, truth, hidden, gf.Imputer(complete=True).fit(graph)


def test_a_skewed_column_has_skewed_intervals_and_a_true_typical_error(customers):
    graph, truth, hidden, model = customers
    fills = model.fill(graph)
    spend, true, figures = fills.result()["spend"][hidden], truth["spend"][hidden], fills.trust()[hidden]
    inside = true.between(figures["spend_low"], figures["spend_high"])
    assert inside.groupby(pd.qcut(spend, 3, labels=False)).mean().between(0.87, 0.93).all()
    assert (figures["spend_high"] - spend > spend - figures["spend_low"]).mean() > 0.99
    stated = float(model.verdicts_.loc["spend", "typical_error"].split("a factor of ")[1])
    assert stated == pytest.approx(np.exp(np.abs(np.log(spend / true)).median()), abs=0.15)


def test_min_confidence_blanks_the_unsure_as_the_thresholds_foretell(customers):
    graph, truth, hidden, model = customers
    try:
        fills = model.set_params(min_confidence=0.8).fill(graph)
    finally:
        model.set_params(min_confidence=None)
    filled, figures = fills.result()[hidden], fills.trust()[hidden]
    kept = filled["plan"].notna()
    assert filled["spend"].notna().all()
    assert figures["plan_filled"].tolist() == kept.tolist()
    assert figures["plan_probability"].min() >= 0.8
    stated = model.thresholds_.set_index("min_confidence").loc[0.8]
    assert kept.mean() == pytest.approx(stated["share_filled"], abs=0.06)
    assert (filled["plan"] == truth["plan"][hidden])[kept].mean() == pytest.approx(
        stated["accuracy"], abs=0.03
    )


def test_draws_keep_a_rare_share_the_spread_and_a_correlation(customers):
    graph, truth, hidden, model = customers
    draws = model.draws(graph, 3)
    assert all(x[~hidden].equals(model.transform(graph)[~hidden]) for x in draws[:1])
    assert draws[0].equals(model.draws(graph, 1)[0])
    drawn = pd.concat([x[hidden] for x in draws])
    assert (drawn["plan"] == "gold").mean() == pytest.approx(0.05, abs=0.012)
    assert drawn["visits"].std() == pytest.approx(truth["visits"].std(), rel=0.06)
    correlation, true = (x["visits"].corr(x["spend"], method="spearman") for x in (drawn, truth))
    assert correlation == pytest.approx(true, abs=0.05)


def test_pooled_intervals_cover_the_full_tables_mean_when_values_are_missing_at_random():
    """The target is the table's own mean, so Rubin's variance is the part between draws alone."""
    covered = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        x, noise = rng.normal(size=(2, 150))
        y = np.where(rng.random(150) < stats.norm.cdf(0.7 * x - 0.3), np.nan, x + noise)
        graph = gf.Graph(sparse.csr_array((150, 150)), np.column_stack([x, y]))
        draws = gf.Imputer(columns=[1], random_state=seed).fit(graph).draws(graph, 10)
        means = np.mean(draws, axis=1)[:, 1]
        error = abs(means.mean() - np.mean(x + noise))
        covered.append(error < stats.t.ppf(0.975, 9) * np.sqrt(1.1 * means.var(ddof=1)))
    assert np.mean(covered) >= 0.88


def test_only_the_named_columns_are_filled(people):
    graph = gf.Graph.from_frames(*people).hide(cell_mask((600, 7)))
    model = gf.Imputer(columns=["Age"])
    filled = model.fit_transform(graph)
    assert filled["age"].notna().all()
    assert filled.drop(columns="age").isna().equals(graph.table.drop(columns="age").isna())
    assert model.verdicts_.index.tolist() == ["age"]
    assert model.trust(graph).columns.tolist() == ["age_filled", "age_low", "age_high"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"columns": ["bio"]}, "text is never invented"),
        ({"columns": ["height"]}, "height"),
        ({"columns": []}, "empty"),
        ({"min_confidence": 80}, "at most 1"),
    ],
)
def test_bad_settings_are_refused(people, settings, message):
    with pytest.raises(gf.InputError, match=message):
        gf.Imputer(**settings).fit(gf.Graph.from_frames(*people))


def test_the_verdict_counts_the_gaps_that_no_known_value_reaches():
    rng = np.random.default_rng(0)
    adjacency = sparse.kron(sparse.eye_array(200), np.ones((10, 10)))
    truth = np.repeat(rng.normal(size=200), 10) + rng.normal(0, 0.1, 2000)
    known = (np.arange(2000) < 1400) & (rng.random(2000) < 0.85)
    model = gf.Imputer()
    filled = model.fit_transform(gf.Graph(adjacency, truth, known)).ravel()
    assert model.verdicts_["score"].item() == pytest.approx(r2_score(truth[~known], filled[~known]), abs=0.1)


def test_the_command_predicts_once_for_its_draws_and_figures(people, tmp_path, monkeypatch, run):
    edges, nodes = people
    monkeypatch.chdir(tmp_path)
    edges.to_csv("edges.csv", index=False)
    nodes[:400].to_csv("nodes.csv", index=False)
    calls = []
    predict = Predictor.packed
    monkeypatch.setattr(Predictor, "packed", lambda *given: calls.append(1) or predict(*given))
    run("impute edges.csv --nodes nodes.csv --only age --draws 3 --trust trust.csv -o out.csv")
    written = pd.read_csv("out.csv")
    assert len(calls) == 1
    assert written.groupby("draw")["age"].count().tolist() == [600] * 3
    assert written["team"].isna().sum() == 3 * 200
    assert pd.read_csv("trust.csv")["age_filled"].sum() == 200
