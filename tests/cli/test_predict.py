"""A saved model reads later files as it read those of the fit."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

TYPED = "ratings.csv --nodes user=users.csv --nodes movie=movies.csv"


def text(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.fixture
def films():
    """Even users are young and rate the even films, which are cartoons. Both types count from 0."""
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(80), 6)
    movies = 2 * rng.integers(0, 15, len(users)) + users % 2
    ratings = pd.DataFrame({"user_id": users, "movie_id": movies, "rating": rng.integers(-2, 3, len(users))})
    ratings.to_csv("ratings.csv", index=False)
    ages = [[20, 60][user % 2] + rng.normal() if user % 5 else None for user in range(80)]
    pd.DataFrame({"id": range(80), "age": ages}).round(1).to_csv("users.csv", index=False)
    genres = [["cartoon", "war"][movie % 2] if movie % 7 else None for movie in range(30)]
    pd.DataFrame({"id": range(30), "genre": genres}).to_csv("movies.csv", index=False)
    more = pd.DataFrame(
        {"user_id": [80] * 4 + [1, 3, 5, 7], "movie_id": [2, 4, 6, 8] + [30] * 4, "rating": 1}
    )
    pd.concat([more, ratings]).to_csv("later.csv", index=False)


def test_new_nodes_of_each_type_are_filled(run, films):
    run(f"impute {TYPED} -o fit/ --save model.gf")
    run(f"predict model.gf {TYPED} -o same/")
    for name in ("user.csv", "movie.csv"):
        assert Path("same", name).read_bytes() == Path("fit", name).read_bytes()
    text("later.csv").iloc[:, ::-1].to_csv("later.csv", index=False)
    run("predict model.gf later.csv --nodes movies.csv --nodes users.csv -o new/")
    users, movies = pd.read_csv("new/user.csv", index_col="id"), pd.read_csv("new/movie.csv", index_col="id")
    assert (list(users), list(movies)) == (["age"], ["genre"])
    assert (users["age"][80] < 35, movies["genre"][30]) == (True, "war")


@pytest.mark.parametrize("command", ["cluster -k 2", "embed --dimensions 4"])
def test_clusters_and_features_of_typed_graphs_are_repeated(run, films, command):
    run(f"{command} {TYPED} -o fit.csv --save model.gf")
    run(f"predict model.gf {TYPED} -o same.csv")
    pd.testing.assert_frame_equal(pd.read_csv("same.csv"), pd.read_csv("fit.csv"), atol=1e-3)
    run(f"predict model.gf {TYPED.replace('ratings', 'later')} -o new.csv")
    assert len(text("new.csv")) == 80 + 30 + 2


def test_a_few_new_rows_are_read_as_the_fits_table_was(run):
    rows = pd.DataFrame({"low": np.arange(60) % 7, "high": np.arange(60) % 7 + 1, "size": 2.5})
    rows.assign(size=[2.5, 3.0, 3.5, None] * 15).to_csv("table.csv", index=False)
    run("impute table.csv --method mean --save model.gf")
    rows[:3].assign(size=None).to_csv("new.csv", index=False)
    assert run("predict model.gf new.csv").out.split() == ["low,high,size", "0,1,3.0", "1,2,3.0", "2,3,3.0"]


def test_a_column_that_the_fit_ignored_is_not_looked_at(run):
    text("nodes.csv").assign(seen=["01/02/2024", "03/04/2024"] * 35).to_csv("nodes.csv", index=False)
    fit = run("impute edges.csv --nodes nodes.csv --ignore seen --method mean --save model.gf").out
    assert run("predict model.gf edges.csv --nodes nodes.csv").out == fit


def test_a_header_in_another_case_is_filled_and_another_scale_is_noted(run):
    fit = run("impute edges.csv --nodes nodes.csv --method mean --save model.gf").out
    text("nodes.csv").rename(columns=str.title).to_csv("titled.csv", index=False)
    header, *rows = run("predict model.gf edges.csv --nodes titled.csv").out.splitlines()
    assert (header, rows) == (fit.splitlines()[0].title(), fit.splitlines()[1:])
    nodes = text("nodes.csv")
    nodes.assign(score=1000 * nodes["score"].astype(float)).to_csv("scaled.csv", index=False)
    notes = run("predict model.gf edges.csv --nodes scaled.csv").err.splitlines()
    assert [line for line in notes if line.startswith("Note:") and "'score'" in line and "scale" in line]
