"""`--report` and `--save`: the files that `cluster` and `impute` can write beside their result."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from graphfill.cli.options import Source
from graphfill.cli.output import say
from graphfill.errors import InputError
from graphfill.ingest.options import saved_options
from graphfill.utils.atomic import check_writable

if TYPE_CHECKING:
    from graphfill.graph import Graph
    from graphfill.imputation.results.fills import Fills

REPORT_SUFFIXES = (".html", ".htm", ".json")
Save = Annotated[Path | None, typer.Option(metavar="MODEL", help="Save the model, for graphfill predict.")]


@dataclass
class SideFiles:
    """The flags, and the files that they ask for."""

    context: typer.Context
    report: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="Write a report: a .html page, or its content as .json. Repeatable."
        ),
    ] = None
    save: Save = None

    @property
    def flags(self) -> dict[str, Any]:
        return {"--report": self.report or None, "--save": self.save}

    def check(self, others: Iterable[Path | None]) -> None:
        """Refuse, before any work, a path that cannot be written or that the run uses for something else."""
        for path in self.report or ():
            if path.suffix.lower() not in REPORT_SUFFIXES:
                raise InputError(f"--report writes .html or .json, and {path} ends in neither.")
        taken = [path.expanduser() for path in others if path is not None]
        for path in filter(None, [*(self.report or ()), self.save]):
            check_writable(path.expanduser(), taken)
            taken.append(path.expanduser())

    def write(self, model: Any, graph: "Graph", source: Source, fills: "Fills | None" = None) -> None:
        if self.save is not None:
            model.read_options_ = saved_options({**source.options, **graph.options})
            model.save(self.save)
            say(f"Wrote {self.save}")
        if self.report:
            from graphfill.report import Report

            command = shlex.join(["graphfill", *self.context.obj])
            report = Report(model, graph, command=command, fills=fills)
            for path in self.report:
                report.save(path)
                say(f"Wrote {path}")
