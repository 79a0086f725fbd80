"""Time each command and its twin in Python from file to file, and record peak memory and quality.

    python benchmarks/commands.py                                       # every job on 20,000 nodes
    python benchmarks/commands.py --inputs 2000000 twitch --jobs cluster impute --ways command

An input is a number of nodes, for a mixed table with string ids; "20000+text" and "20000+levels" add a
column. Or it names a real table in GRAPHFILL_TABLES. 60% of the rows are blanked. "example" is used as it is.
Measurements are kept under benchmark-results/, so a stopped run resumes. `--again` measures afresh.
"""

import argparse
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from processes import RESULTS, apart, command_cost, kept, show
from sklearn.metrics import adjusted_mutual_info_score, normalized_mutual_info_score
from tables import Problem, problem
from uneven import mixed_tables

EXAMPLE = Path(__file__).parents[1] / "examples"
CLASS_COLUMNS = {"us_counties": "state", "debian": "section", "flights": "country"}
CLUSTERED = (
    "model = gf.Clusterer().fit(graph); "
    "pd.DataFrame({'cluster': model.labels_}, graph.ids).to_csv(out / 'out.csv')"
)
JOBS = {
    "inspect": ("inspect {graph}", "print(graph.summary())"),
    "cluster": ("cluster {graph} -o {out}/out.csv", CLUSTERED),
    "report": (
        "cluster {graph} -o {out}/out.csv --report {out}/report.html",
        f"{CLUSTERED}; gf.report.Report(model, graph).save(out / 'report.html')",
    ),
    "impute": (
        "impute {graph} -o {out}/out.csv",
        "gf.Imputer().fit_transform(graph).to_csv(out / 'out.csv')",
    ),
    "trust": (
        "impute {graph} -o {out}/out.csv --trust {out}/trust.csv",
        "fills = gf.Imputer().fit(graph).fill(graph); fills.result().to_csv(out / 'out.csv'); "
        "fills.trust().to_csv(out / 'trust.csv')",
    ),
    "predict": (
        "predict {model} {graph} -o {out}/out.csv",
        "gf.load(model).transform(graph).to_csv(out / 'out.csv')",
    ),
    "embed": (
        "embed {graph} -o {out}/out.npy",
        "np.save(out / 'out.npy', gf.Embedder().fit_transform(graph))",
    ),
    "evaluate": ("evaluate {graph} --repeats 1", "print(gf.evaluation.evaluate(graph, repeats=1))"),
}
"""Each job's command, and the same in Python."""
PREAMBLE = (
    "import sys, pathlib, numpy as np, pandas as pd, graphfill as gf; "
    "edges, nodes, model, out = map(pathlib.Path, sys.argv[1:5]); "
    "graph = gf.read(edges, nodes, ignore=sys.argv[5:]); "
)
WAYS = ("command", "python")


def prepare(name: str, folder: Path) -> None:
    """Write the input files, and last the truth."""
    size, _, extra = name.partition("+")
    if size.isdigit():
        edges, truth, labels = mixed_tables(int(size), extra)
        blank = np.random.default_rng(0).random(len(truth)) < 0.6
        nodes = truth.convert_dtypes().mask(np.outer(blank, truth.columns != "id"))
        truth = truth.drop(columns="joined")
    else:
        edges, nodes, truth = problem(name, "rows")
        labels = truth.get(CLASS_COLUMNS.get(name))
    folder.mkdir(parents=True, exist_ok=True)
    edges.to_csv(folder / "edges.csv", index=False)
    nodes.to_csv(folder / "nodes.csv", index=False)
    pd.to_pickle((Problem(edges[:0], nodes, truth), labels), folder / "truth.pickle")


def quality(folder: Path, output: Path) -> dict[str, float]:
    """The mean skill of a filled table, or the agreement of clusters with the true groups."""
    posed, labels = pd.read_pickle(folder / "truth.pickle")
    result = pd.read_csv(output, keep_default_na=False, na_values=[""], low_memory=False)
    if "cluster" not in result:
        return {"skill": float(np.mean(list(posed.skills(result).values())))}
    if labels is None:
        return {}
    found, classes = result["cluster"][: len(labels)], pd.factorize(labels)[0]
    if folder.name.removeprefix("input_") in CLASS_COLUMNS:
        return {"ami": 100 * adjusted_mutual_info_score(classes, found)}
    return {"nmi": 100 * normalized_mutual_info_score(classes, found)}


def measure(name: str, job: str, way: str) -> dict[str, Any]:
    folder = EXAMPLE if name == "example" else RESULTS / f"input_{name}"
    if folder != EXAMPLE and not (folder / "truth.pickle").exists():
        apart(prepare, name, folder)
    edges, nodes, model = folder / "edges.csv", folder / "nodes.csv", RESULTS / f"input_{name}.gf"
    ignored = [CLASS_COLUMNS[name]] if name in CLASS_COLUMNS and job in ("cluster", "report") else []
    graph = shlex.join([str(edges), "--nodes", str(nodes), *(f"--ignore={x}" for x in ignored)])
    command, twin = JOBS[job]
    with TemporaryDirectory(dir=RESULTS) as out:
        if job == "predict" and not model.exists():
            command_cost("-m", "graphfill", "impute", *shlex.split(graph), "--save", model)
        if way == "command":
            words = command.format(graph=graph, model=model, out=shlex.quote(out))
            cost = command_cost("-m", "graphfill", *shlex.split(words))
        else:
            cost = command_cost("-c", PREAMBLE + twin, edges, nodes, model, out, *ignored)
        output = Path(out) / "out.csv"
        return cost | (quality(folder, output) if folder != EXAMPLE and output.exists() else {})


def measured(name: str, job: str, way: str = "command", again: bool = False) -> dict[str, Any]:
    return kept(f"{name}.{job}.{way}", again, lambda: measure(name, job, way))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--inputs", nargs="+", default=["20000"])
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--again", action="store_true")
    given = parser.parse_args()
    cases = [(name, job, way) for name in given.inputs for job in given.jobs for way in given.ways]
    show([dict(zip(("input", "job", "way"), x, strict=True)) | measured(*x, given.again) for x in cases])


if __name__ == "__main__":
    main()
