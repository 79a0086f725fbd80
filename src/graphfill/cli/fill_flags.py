"""The flags that `impute` and `predict` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeGuard

import typer

from graphfill.cli.output import output_path
from graphfill.errors import InputError
from graphfill.utils.parameters import check_number

if TYPE_CHECKING:
    from graphfill.estimators.imputer import GraphImputer
    from graphfill.imputation import Imputer


@dataclass
class FillFlags:
    """Which gaps are filled, and what is written of them."""

    skip: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Leave this column's gaps blank; it still informs. Repeatable."),
    ] = None
    complete: Annotated[
        bool, typer.Option("--complete", help="Also fill the gaps that the check cannot vouch for.")
    ] = False
    min_confidence: Annotated[
        float | None,
        typer.Option(
            metavar="P",
            help="Leave a category, flag or list blank if it is less likely than P to be right. "
            "By default 0.5, or 0 with --complete.",
        ),
    ] = None
    draws: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="Write N tables whose fills are drawn at random, for statistics and totals.",
        ),
    ] = None
    top_k: Annotated[
        int | None,
        typer.Option(
            metavar="K", min=1, help="For wide attributes: write only each node's K highest, a row each."
        ),
    ] = None
    trust: Annotated[
        Path | None,
        typer.Option(
            parser=output_path,
            metavar="FILE",
            help="Also write a row per node: which cells were filled, with an interval or probabilities.",
        ),
    ] = None
    cells: Annotated[
        Path | None,
        typer.Option(
            parser=output_path,
            metavar="FILE",
            help="Also write a row per gap: its fill and the reasons, or why it stays blank.",
        ),
    ] = None

    @property
    def output_flags(self) -> dict[str, object]:
        return {"--top-k": self.top_k, "--trust": self.trust, "--draws": self.draws, "--cells": self.cells}

    @property
    def are_given(self) -> bool:
        return self != FillFlags()

    def applied_to(self, model: "GraphImputer", only: list[str] | None = None) -> "GraphImputer":
        """`model` with the settings that were given."""
        from graphfill.imputation.selection import listed_names

        if not checks_itself(model):
            self._refuse_for_other_method(type(model).__name__, only)
            return model
        if only:
            model.set_params(columns=only)
        if self.skip:
            model.set_params(skip=[*listed_names(model.skip), *self.skip])
        if self.complete:
            model.set_params(complete=True)
        if self.min_confidence is not None:
            model.set_params(min_confidence=check_number("--min-confidence", self.min_confidence, most=1))
        return model

    def _refuse_for_other_method(self, method: str, only: list[str] | None) -> None:
        """The other methods always fill every gap, and say nothing of single fills."""
        flags = {
            "--only": only,
            "--skip": self.skip,
            "--min-confidence": self.min_confidence,
            "--draws": self.draws,
            "--cells": self.cells,
        }
        for flag, value in flags.items():
            if value not in (None, []):
                raise InputError(f"{flag} needs the default method of graphfill impute, not {method}.")


def checks_itself(model: "GraphImputer") -> TypeGuard["Imputer"]:
    """Whether it is the default method."""
    from graphfill.imputation import Imputer

    return isinstance(model, Imputer)
