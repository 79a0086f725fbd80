"""Score fills on real tables: blank rows or cells, fill them with no flags, and take each column's skill.

    python benchmarks/tables.py --methods imputer trees --seeds 0 1 --columns

GRAPHFILL_TABLES names the folder of tables; each has nodes.csv.gz and edges.csv.gz.
"rows" blanks 60% of the rows, and "cells" 30% of the cells. A number's skill is R², cut off at -1, and
that of log(1 + x) if the column is never negative and its skewness is above 3. A category's skill is
(accuracy - the mode's) / (1 - the mode's), unless the mode's is 0.9 or more.
"""

import argparse
import json
import os
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import graphfill as gf

TABLES = ("us_counties", "twitch", "tolokers", "roads", "movies", "debian")
PROTOCOLS = ("rows", "cells")
CODES = {"rural_urban_code", "economic_type", "english_profile", "english_tested", "banned", "link_type"}
UNSCORED = {"x", "y", "toll", "movie_title", "plot_keywords", "description"}


class Problem(NamedTuple):
    """A table with values blanked, its edges, and the truth, which only `skills` may read."""

    edges: pd.DataFrame
    nodes: pd.DataFrame
    truth: pd.DataFrame

    def graph(self) -> gf.Graph:
        return gf.Graph.from_frames(self.edges, self.nodes)

    def skills(self, filled: pd.DataFrame) -> dict[str, float]:
        """Each scored column's skill, from a filled table whose rows are in the order of `nodes`."""
        found = {}
        for name in self.truth.columns.drop(["id", *UNSCORED], errors="ignore"):
            column = self.truth[name]
            hidden = (self.nodes[name].isna() & column.notna()).to_numpy()
            actual, fills = column.to_numpy()[hidden], filled[name].to_numpy()[: len(hidden)][hidden]
            if not is_category(column):
                scale = np.log1p if is_skewed(column) else np.asarray
                actual, fills = scale(actual.astype(float)), scale(fills.astype(float))
                found[name] = float(np.fmax(-1, 1 - np.mean((actual - fills) ** 2) / actual.var()))
            elif (mode := np.mean(actual == self.nodes[name].mode()[0])) < 0.9:
                found[name] = float((np.mean(actual == fills) - mode) / (1 - mode))
        return found


def is_category(column: pd.Series) -> bool:
    return column.name in CODES or column.dtype.kind not in "iuf"


def is_skewed(column: pd.Series) -> bool:
    return bool(column.min() >= 0 and column.skew() > 3)


@cache
def _read(name: str, part: str) -> pd.DataFrame:
    path = Path(os.environ["GRAPHFILL_TABLES"]) / name / f"{part}.csv.gz"
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def problem(name: str, protocol: str, seed: int = 0) -> Problem:
    truth = _read(name, "nodes")
    values, rng = truth.drop(columns="id"), np.random.default_rng(seed)
    blank = rng.random((len(values), 1)) < 0.6 if protocol == "rows" else rng.random(values.shape) < 0.3
    nodes = pd.concat([truth["id"], values.mask(np.broadcast_to(blank, values.shape))], axis=1)
    return Problem(_read(name, "edges"), nodes, truth)


def load(
    name: str, protocol: str, seed: int = 0
) -> tuple[gf.Graph, Callable[[pd.DataFrame], dict[str, float]]]:
    """The blanked graph, and the function that scores its filled table."""
    posed = problem(name, protocol, seed)
    return posed.graph(), posed.skills


def _imputer(edges: pd.DataFrame, nodes: pd.DataFrame) -> pd.DataFrame:
    return gf.Imputer(complete=True).fit_transform(gf.Graph.from_frames(edges, nodes))


def _trees(edges: pd.DataFrame, nodes: pd.DataFrame) -> pd.DataFrame:
    from trees_recipe import fill

    categories = [name for name in nodes.columns.drop("id") if is_category(nodes[name])]
    return fill(edges, nodes, categories, unfilled=UNSCORED)


METHODS = {"imputer": _imputer, "trees": _trees}


def run(method: str, name: str, protocol: str, seed: int = 0, saved: Path | None = None) -> dict[str, float]:
    """Each column's skill, and "CPU seconds". A result that lies in the folder `saved` is not made again."""
    path = saved and saved / f"{method}-{name}-{protocol}-{seed}.json"
    if path and path.exists():
        return json.loads(path.read_text())
    posed, start = problem(name, protocol, seed), time.process_time()
    filled = METHODS[method](posed.edges, posed.nodes)
    result = {"CPU seconds": time.process_time() - start} | posed.skills(filled)
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(result))
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["imputer"])
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--protocols", nargs="+", choices=PROTOCOLS, default=PROTOCOLS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--columns", action="store_true", help="also print each column's skill")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the trees' results between runs")
    given = parser.parse_args()
    records = [
        (name, column, protocol, method, seed, figure)
        for name in given.tables
        for protocol in given.protocols
        for method in given.methods
        for seed in given.seeds
        for column, figure in run(
            method, name, protocol, seed, given.cache if method == "trees" else None
        ).items()
    ]
    scores = pd.DataFrame(records, columns=["table", "column", "protocol", "method", "seed", "figure"])
    timed, across = scores["column"] == "CPU seconds", ["protocol", "method"]
    if given.columns:
        print(
            scores[~timed].pivot_table("figure", ["table", "column"], across, sort=False).round(3).to_string()
        )
    skills = scores[~timed].pivot_table("figure", "table", [*across, "seed"], sort=False)
    skills.loc["mean"] = skills.mean()
    seconds = scores[timed].pivot_table("figure", "table", across, sort=False)
    seconds.loc["total"] = seconds.sum()
    print("Mean skill", skills.round(3).to_string(), "CPU seconds", seconds.round(1).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
