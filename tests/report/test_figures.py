"""The report's own formulas, against hand-worked cases and other libraries."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from graphfill.datasets import planted_graph
from graphfill.report.clusters.levels import LevelPartition
from graphfill.report.fills import held_out
from graphfill.report.fills.distributions import number_bins
from graphfill.report.schema import schema_diagram


def test_separation_is_the_assortativity_of_the_clusters():
    graph, groups = planted_graph(200, 3, inside=0.6)
    peer = nx.from_scipy_sparse_array(graph.adjacency)
    nx.set_node_attributes(peer, dict(enumerate(groups)), "cluster")
    expected = nx.attribute_assortativity_coefficient(peer, "cluster")
    assert LevelPartition(graph.adjacency, 10 * groups).separation() == pytest.approx(expected)


def test_a_fill_that_is_right_one_time_in_six_is_shown_so():
    cases = pd.DataFrame(
        {
            "predicted": ["Bach", "Bach", "Bach", "Byrd"],
            "right": [1, 0, 0, 1],
            "weight": [1, 2, 3, 2],
        }
    )
    bach, byrd = held_out.right_by_fill(cases, {"Byrd": "William Byrd"})
    assert vars(bach) == {"label": "Bach", "share": 0.75, "right": pytest.approx(1 / 6)}
    assert vars(byrd) == {"label": "William Byrd", "share": 0.25, "right": 1}


def test_errors_of_calibration_in_opposite_directions_do_not_cancel():
    cases = pd.DataFrame(
        {
            "probability": np.repeat([0.6, 0.9], 200),
            "right": np.concatenate([np.arange(200) < 140, np.arange(200) < 140]),
            "weight": np.repeat([3.0, 1.0], 200),
        }
    )
    error = held_out.calibration_error(held_out.calibration_bins(cases))
    assert error == pytest.approx(0.75 * 0.1 + 0.25 * 0.2)


def test_thresholds_count_the_real_gaps_and_include_the_runs_own():
    cases = pd.DataFrame({"probability": [0.3, 0.7, 0.9], "right": [0, 0, 1], "weight": [1.0, 1.0, 3.0]})
    steps = held_out.threshold_steps(cases, np.array([0.1, 0.2, 0.625]), n_gaps=10, threshold=0.625)
    assert vars(steps[0]) == {"min_confidence": 0, "filled": 3, "share_filled": 0.3, "accuracy": 0.6}
    assert vars(steps[62]) == {"min_confidence": 0.625, "filled": 1, "share_filled": 0.1, "accuracy": 0.75}
    assert steps[95].accuracy is None


def test_the_gains_of_a_ranking_are_those_of_its_sorted_cases():
    rng = np.random.default_rng(0)
    chances = rng.random(1000) ** 4
    is_rare = rng.random(1000) < chances
    cases = pd.DataFrame({"actual": is_rare, "rare_level": True, "rare_probability": chances, "weight": 1.0})
    ranked = is_rare[np.argsort(-chances)]
    for step in held_out.ranking_steps(cases):
        top = ranked[: round(1000 * step.top)]
        assert step.precision == pytest.approx(top.mean())
        assert step.recall == pytest.approx(top.sum() / ranked.sum())
    tied = held_out.ranking_steps(cases.assign(rare_probability=0.1))
    assert [step.lift for step in tied] == pytest.approx([1] * 5)


@pytest.mark.parametrize("seed", range(5))
def test_a_bins_label_includes_both_of_its_whole_numbers(seed):
    rng = np.random.default_rng(seed)
    known = rng.integers(-20, rng.integers(5, 300), 500).astype(float)
    for own in number_bins(known, known[:50], logarithmic=False)[1:-1]:
        low, high = map(int, own.label.split(" to "))
        assert own.known == pytest.approx(np.mean((low <= known) & (known <= high)))


@pytest.mark.parametrize("seed", range(5))
def test_connectors_in_one_lane_share_no_row(seed):
    keys = nx.gnm_random_graph(12, 20, seed=seed, directed=True).edges
    load = {
        "node_types": {f"t{number}": 1 for number in range(12)},
        "relations": {
            f"t{source}.t{target}_id": {"directed": True, "between": [[f"t{source}", f"t{target}", 1]]}
            for source, target in keys
        },
    }
    diagram = schema_diagram(load)
    assert sum(len(connector.source_rows) for connector in diagram.connectors) == 20
    places = [
        (connector.lane, row)
        for connector in diagram.connectors
        for row in range(connector.first_row, connector.last_row + 1)
    ]
    assert len(places) == len(set(places))
