"""The speed that graphfill aims at, each as the ratio of two measurements from one machine.

    python benchmarks/targets.py                       # every row but "tenfold", which needs 16 GB
    python benchmarks/targets.py uneven tenfold --again

Measurements are shared with speed.py and commands.py, and kept. `--again` measures graphfill afresh, but not
its peers. The real graphs and tables are found through GRAPHFILL_DATA and GRAPHFILL_TABLES.
"""

import argparse
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import commands
import numpy as np
import speed
import tables
from processes import apart, kept, show

Measurement = Callable[[bool], dict[str, Any]]


class Target(NamedTuple):
    """`ours` may take at most `ratio` times as long as `reference`, by the clock named."""

    work: str
    ours: Measurement
    reference: Measurement | None
    ratio: float | None
    clock: str = "seconds"


def six_tables(method: str) -> dict[str, float]:
    runs = [tables.run(method, name, protocol) for name in tables.TABLES for protocol in tables.PROTOCOLS]
    seconds = sum(run.pop("CPU seconds") for run in runs)
    return {"cpu_seconds": seconds, "skill": float(np.mean([np.mean(list(run.values())) for run in runs]))}


@cache
def on_tables(method: str) -> Measurement:
    return cache(
        lambda again: kept(
            f"six_tables.{method}", again and method == "imputer", partial(apart, six_tables, method)
        )
    )


@cache
def fit(graph: str, n_nodes: int, method: str) -> Measurement:
    ours = method.startswith(("clusterer", "imputer"))
    return cache(lambda again: speed.measured(graph, n_nodes, method, again and ours))


@cache
def command(name: Any, job: str) -> Measurement:
    return cache(lambda again: commands.measured(str(name), job, again=again))


def targets(n_nodes: int, n_rows: int) -> dict[str, Target]:
    uneven, planted = partial(fit, "uneven", n_nodes), partial(fit, "shuffled", n_nodes)
    small, dblp, plain = (
        partial(fit, "uneven", 20_000),
        partial(fit, "dblp_large", 0),
        command(n_rows, "impute"),
    )
    inspect = command("example", "inspect")
    return {
        "uneven": Target("Uneven groups, no k / PLM", uneven("clusterer_no_k"), uneven("plm"), 2),
        "tenfold": Target(
            "Ten times that / that",
            fit("uneven", 10 * n_nodes, "clusterer_no_k"),
            uneven("clusterer_no_k"),
            13,
        ),
        "planted": Target("Planted, no k / PLM", planted("clusterer_no_k"), planted("plm"), 0.4),
        "planted-k": Target("Planted, k given / PyG", planted("clusterer"), planted("propagation"), 0.2),
        "planted-fill": Target("Planted, filling / PyG", planted("imputer"), planted("propagation"), 0.2),
        "dblp": Target("dblp_large, no k / PLM", dblp("clusterer_no_k"), dblp("plm"), 2),
        "k1000": Target("-k 1000 / no k", small("clusterer_k1000"), small("clusterer_no_k"), 3),
        "tables": Target("Six tables / trees", on_tables("imputer"), on_tables("trees"), 0.5, "cpu_seconds"),
        "text": Target("impute with text / without", command(f"{n_rows}+text", "impute"), plain, 2),
        "levels": Target("With 3,000 levels / without", command(f"{n_rows}+levels", "impute"), plain, 2),
        "trust": Target("With --trust / without", command(n_rows, "trust"), plain, 1.25),
        "coauthor": Target(
            "Filling coauthor_cs", fit("coauthor_cs", 0, "imputer"), None, None, "cpu_seconds"
        ),
        "example-cluster": Target(
            "cluster on the example / inspect", command("example", "cluster"), inspect, 2
        ),
        "example-impute": Target("impute on the example / inspect", command("example", "impute"), inspect, 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    names = list(targets(0, 0))
    parser.add_argument("rows", nargs="*", metavar="ROW", help=" ".join(names))
    parser.add_argument("--nodes", type=int, default=1_000_000, help="of the uneven and the planted graph")
    parser.add_argument("--table-rows", type=int, default=200_000, help="for text, levels and trust")
    parser.add_argument("--again", action="store_true")
    given = parser.parse_args()
    if unknown := set(given.rows) - set(names):
        parser.error(f"There is no row {unknown.pop()!r}.")
    rows = []
    for name in given.rows or [name for name in names if name != "tenfold"]:
        work, measure, reference, most, clock = targets(given.nodes, given.table_rows)[name]
        ours, other = measure(given.again), reference(given.again) if reference else {clock: np.nan}
        row = {"work": work, "clock": clock, "ours": ours[clock], "other": other[clock]}
        row |= {
            "ratio": ours[clock] / other[clock],
            "target": most or np.nan,
            "peak_gb": ours.get("peak_gb", np.nan),
        }
        for score in ours.keys() & {"nmi", "r2", "skill"}:
            row |= {"score": score, "quality": ours[score], "other's": other.get(score, np.nan)}
        rows.append(row)
    show(rows)


if __name__ == "__main__":
    main()
