"""Score fills on a database, a folder of tables and a table without edges, with every gap of a column filled.

    python benchmarks/several_tables.py --problems tracks albums baseball flights --seeds 0 1 2

GRAPHFILL_TABLES names the folder of tables. Values are blanked in a copy of the files, and the time is that
of the command, from those files to its output.

tracks    music: GenreId blank in 60% of the tracks; accuracy
albums    music: GenreId blank in the tracks of 60% of the albums; accuracy
baseball  30% of People's rows blank but for the key; R² of birthYear, weight and height
flights   the node table alone with --near lat,lon, and 30% of country blank; accuracy, beside that of
          five nearest neighbours by great circle
"""

import argparse
import os
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsClassifier

Figures = Iterator[tuple[str, float]]


def _read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""])


def _impute(graph: Path, output: str, *flags: str) -> Figures:
    used = _processor_seconds()
    done = subprocess.run(
        [sys.executable, "-m", "graphfill", "impute", graph, "--complete", *flags, "-o", output],
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr)
    yield "processor seconds", _processor_seconds() - used


def _processor_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def music(data: Path, work: Path, rng: np.random.Generator, by: str) -> Figures:
    path = shutil.copyfile(data / "music/music.sqlite", work / "music.sqlite")
    with closing(sqlite3.connect(path)) as database, database:
        truth = pd.read_sql("SELECT * FROM Track", database)
        units = truth[by].unique()
        hidden = truth[truth[by].isin(units[rng.random(len(units)) < 0.6])]
        database.executemany(
            "UPDATE Track SET GenreId = NULL WHERE TrackId = ?", zip(hidden["TrackId"].tolist())
        )
    yield from _impute(path, f"{work}/filled/", "--only", "GenreId")
    fills = pd.read_csv(work / "filled/Track.csv").loc[hidden.index, "GenreId"]
    yield "GenreId", (fills == hidden["GenreId"]).mean()


def baseball(data: Path, work: Path, rng: np.random.Generator) -> Figures:
    columns = ("birthYear", "weight", "height")
    folder = work / "baseball"
    folder.mkdir()
    for name in ("Batting", "CollegePlaying", "Schools"):
        shutil.copyfile(data / f"baseball/{name}.csv.gz", folder / f"{name}.csv.gz")
    truth = _read(data / "baseball/People.csv.gz")
    hidden = rng.random(len(truth)) < 0.3
    people = truth.copy()
    people.loc[hidden, people.columns.drop("playerID")] = np.nan
    people.to_csv(folder / "People.csv", index=False)
    yield from _impute(folder, f"{work}/filled/", *(f"--only={name}" for name in columns))
    filled = _read(work / "filled/People.csv")
    for name in columns:
        rows = hidden & truth[name].notna()
        yield name, r2_score(truth.loc[rows, name].astype(float), filled.loc[rows, name].astype(float))


def flights(data: Path, work: Path, rng: np.random.Generator) -> Figures:
    truth = _read(data / "flights/nodes.csv.gz")
    hidden = rng.random(len(truth)) < 0.3
    countries = truth["country"].to_numpy()
    truth.assign(country=truth["country"].mask(hidden)).to_csv(work / "airports.csv", index=False)
    yield from _impute(work / "airports.csv", f"{work}/filled.csv", "--near=lat,lon", "--only=country")
    places = np.radians(truth[["lat", "lon"]].to_numpy(float))
    peer = KNeighborsClassifier(5, metric="haversine").fit(places[~hidden], countries[~hidden])
    accuracy = np.mean(_read(work / "filled.csv")["country"].to_numpy()[hidden] == countries[hidden])
    yield "country", accuracy
    yield "country, by nearest neighbours", peer.score(places[hidden], countries[hidden])


PROBLEMS = {
    "tracks": partial(music, by="TrackId"),
    "albums": partial(music, by="AlbumId"),
    "baseball": baseball,
    "flights": flights,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    given = parser.parse_args()
    data = Path(os.environ["GRAPHFILL_TABLES"])
    records = []
    for name in given.problems:
        for seed in given.seeds:
            with TemporaryDirectory() as work:
                records += [(name, *x) for x in PROBLEMS[name](data, Path(work), np.random.default_rng(seed))]
    figures = pd.DataFrame(records, columns=["problem", "figure", "value"])
    groups = figures.groupby(["problem", "figure"], sort=False)
    summary = groups["value"].agg(["mean", "std"])
    print(summary.round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
