"""Each command and its twin in Python, and what one run of it costs from the start of a process to its exit.

A command writes its result to a file. A twin reads the same input, and leaves its result in memory.
"""

import shlex
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from processes import process_cost

THIS_PROGRAM = (sys.executable, "-m", "graphfill")


class Job(NamedTuple):
    command: str
    twin: str


JOBS = {
    "inspect": Job("inspect {graph}", "graph.summary()"),
    "cluster": Job("cluster {graph} -o {out}/{table}", "gf.Clusterer().fit(graph).assign()"),
    "report": Job(
        "cluster {graph} -o {out}/{table} --report {out}/report.html",
        "gf.report.Report(gf.Clusterer().fit(graph), graph).save(out + '/report.html')",
    ),
    "impute": Job("impute {graph} -o {out}/{filled}", "gf.Imputer().fit_transform(graph)"),
    "trust": Job(
        "impute {graph} -o {out}/{filled} --trust {out}/trust-{table}",
        "fills = gf.Imputer().fit(graph).fill(graph); fills.result(); fills.trust()",
    ),
    "predict": Job("predict {model} {graph} -o {out}/{filled}", "gf.load(model).transform(graph)"),
    "embed": Job("embed {graph} -o {out}/embedding.npy", "gf.Embedder().fit_transform(graph)"),
    "evaluate": Job("evaluate {graph} --repeats 1", "gf.evaluation.evaluate(graph, repeats=1)"),
}


class Input(NamedTuple):
    """An edge list with its `nodes`, a graph in an .npz file, or a folder of tables."""

    graph: Path
    nodes: Path | None = None

    @property
    def arguments(self) -> list[str]:
        return [str(self.graph)] if self.nodes is None else [str(self.graph), "--nodes", str(self.nodes)]


def command_cost(
    job: str, given: Input, program: tuple[str, ...] = THIS_PROGRAM, limit: float | None = None
) -> dict:
    table = "result/" if given.graph.is_dir() else "result.csv"
    with TemporaryDirectory() as out:
        model = _saved_model(job, given, program, out, limit)
        line = JOBS[job].command.format(
            graph=shlex.join(given.arguments),
            model=shlex.quote(model),
            out=shlex.quote(out),
            table=table,
            filled="result.npy" if given.graph.suffix == ".npz" else table,
        )
        return process_cost([*program, *shlex.split(line)], limit)


def twin_cost(job: str, given: Input, limit: float | None = None) -> dict:
    nodes = None if given.nodes is None else str(given.nodes)
    with TemporaryDirectory() as out:
        model = _saved_model(job, given, THIS_PROGRAM, out, limit)
        lines = [
            "import graphfill as gf",
            f"graph = gf.read({str(given.graph)!r}, {nodes!r})",
            f"model = {model!r}",
            f"out = {out!r}",
            JOBS[job].twin,
        ]
        return process_cost([sys.executable, "-c", "\n".join(lines)], limit)


def _saved_model(job: str, given: Input, program: tuple[str, ...], folder: str, limit: float | None) -> str:
    """The path of an imputer that the same program has saved, if the job needs one."""
    path = f"{folder}/model.gf"
    if job == "predict":
        suffix = ".npy" if given.graph.suffix == ".npz" else ".csv"
        output = f"{folder}/fitted/" if given.graph.is_dir() else f"{folder}/fitted{suffix}"
        process_cost([*program, "impute", *given.arguments, "-o", output, "--save", path], limit)
    return path
