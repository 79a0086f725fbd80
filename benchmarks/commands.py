"""Time the commands from file to file, with peak memory, and compare them with another installation's.

    python benchmarks/commands.py                                  # every case, at full size
    python benchmarks/commands.py mixed --rows 20000 --jobs cluster report impute
    python benchmarks/commands.py --against OLD/.venv/bin/graphfill

mixed     the uneven graph with a table of mixed columns, 60% of whose rows are blank
wide      the uneven graph with 128 number columns, a fifth of whose cells are blank
grocery   the grocer's database in the folder that GRAPHFILL_CORPUS names
tables    a tree of 10 tables of 100 rows, and one of 100 tables
keys      a table with keys to 4 others, and one with keys to 40

The generated inputs are kept in benchmark-results/. Every time is measured afresh.
"""

import argparse
import os
import shlex
import string
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from jobs import JOBS, Input, command_cost
from processes import RESULTS, apart, show
from uneven import mixed_tables, wide_tables

CASES = ("mixed", "wide", "grocery", "tables", "keys")
SMALL_TABLE_ROWS = 100


class Run(NamedTuple):
    """`ratio_to_previous` asks for this run's time over that of the run before it."""

    name: str
    given: Input
    job: str
    ratio_to_previous: bool = False


def write_mixed(n_rows: int, folder: Path) -> None:
    edges, nodes = mixed_tables(n_rows)
    blank = np.random.default_rng(0).random(n_rows) < 0.6
    edges.to_csv(folder / "edges.csv", index=False)
    nodes = nodes.convert_dtypes().mask(np.outer(blank, nodes.columns != "id"))
    nodes.to_csv(folder / "nodes.csv", index=False)


def write_wide(n_rows: int, folder: Path) -> None:
    edges, nodes = wide_tables(n_rows, n_columns=128)
    blank = np.random.default_rng(0).random(nodes.shape) < 0.2
    edges.to_csv(folder / "edges.csv", index=False)
    nodes.mask(blank & (nodes.columns != "id")).to_csv(folder / "nodes.csv", index=False)


def write_database(parents: dict[int, list[int]], folder: Path) -> None:
    """A small table for each key of `parents`, with a foreign key to each table that is listed for it."""
    rng = np.random.default_rng(0)
    names = [f"tab{first}{second}o" for first, second in product(string.ascii_lowercase, repeat=2)]
    for table, own_parents in parents.items():
        x, y = rng.normal(size=(2, SMALL_TABLE_ROWS)).round(2)
        x[rng.random(SMALL_TABLE_ROWS) < 0.2] = np.nan
        columns = {"id": np.arange(SMALL_TABLE_ROWS), "x": x, "y": y}
        for parent in own_parents:
            columns[f"{names[parent]}_id"] = rng.integers(SMALL_TABLE_ROWS, size=SMALL_TABLE_ROWS)
        pd.DataFrame(columns).to_csv(folder / f"{names[table]}.csv", index=False)


def tree(n_tables: int) -> dict[int, list[int]]:
    return {0: []} | {table: [(table - 1) // 2] for table in range(1, n_tables)}


def star(n_keys: int) -> dict[int, list[int]]:
    return {table: [] for table in range(n_keys)} | {n_keys: list(range(n_keys))}


def generated(name: str, write: Callable[[Path], None]) -> Input:
    """The input in a folder of this name, which is written unless an earlier run left it."""
    folder = RESULTS / "inputs" / name
    if not folder.exists():
        unfinished = folder.with_suffix(".unfinished")
        unfinished.mkdir(parents=True, exist_ok=True)
        apart(write, unfinished)
        unfinished.rename(folder)
    if (folder / "edges.csv").exists():
        return Input(folder / "edges.csv", folder / "nodes.csv")
    return Input(folder)


def runs(case: str, options: argparse.Namespace) -> Iterator[Run]:
    if case == "mixed":
        for n_rows in options.rows:
            given = generated(f"mixed-{n_rows}", partial(write_mixed, n_rows))
            yield from (Run(f"mixed, {n_rows:,} rows", given, job) for job in options.jobs)
    elif case == "wide":
        given = generated(f"wide-{options.wide_rows}", partial(write_wide, options.wide_rows))
        yield Run(f"wide, {options.wide_rows:,} rows", given, "impute")
    elif case == "grocery":
        given = Input(Path(os.environ["GRAPHFILL_CORPUS"]) / "grocery")
        yield Run("grocery", given, "inspect")
        yield Run("grocery", given, "impute", ratio_to_previous=True)
    else:
        layout = tree if case == "tables" else star
        fewer = options.tables if case == "tables" else options.keys
        for count in (fewer, 10 * fewer):
            given = generated(f"{case}-{count}", partial(write_database, layout(count)))
            yield Run(f"{count} {case}", given, "impute", ratio_to_previous=count > fewer)


def ratios(cost: dict, base: dict, base_name: str) -> dict[str, float]:
    return {
        f"over_{base_name}": cost["seconds"] / base["seconds"],
        f"cpu_over_{base_name}": cost["cpu_seconds"] / base["cpu_seconds"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=" ".join(CASES))
    parser.add_argument(
        "--rows", nargs="+", type=int, default=[200_000, 2_000_000], help="of the mixed table"
    )
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=["impute", "predict", "embed"])
    parser.add_argument("--wide-rows", type=int, default=20_000)
    parser.add_argument("--tables", type=int, default=10, help="in the smaller tree")
    parser.add_argument("--keys", type=int, default=4, help="of the table that has fewer")
    parser.add_argument("--against", metavar="COMMAND", help="what starts another installation's graphfill")
    parser.add_argument("--limit", type=float, help="stop a command after this many seconds")
    options = parser.parse_args()
    if not set(options.cases) <= set(CASES):
        parser.error(f"Choose among the cases {', '.join(CASES)}.")

    rows: list[dict] = []
    for case in options.cases or CASES:
        for run in runs(case, options):
            row = {"input": run.name, "job": run.job} | command_cost(run.job, run.given, limit=options.limit)
            if run.ratio_to_previous:
                row |= ratios(row, rows[-1], "previous")
            if options.against:
                other = command_cost(run.job, run.given, tuple(shlex.split(options.against)), options.limit)
                row |= {f"other_{name}": value for name, value in other.items()}
                row |= ratios(row, other, "other")
            print(row, file=sys.stderr)
            rows.append(row)
    show(rows)


if __name__ == "__main__":
    main()
