"""Means and spreads of a benchmark's runs, beside the published figures."""

import pandas as pd

from graphfill.evaluation.papers.published import published

PAPER_OF_TASK = {"clustering": "AMGC", "profiling": "SAGA", "classification": "SAGA"}
NOT_CONVERGED = "*"


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """A row per task, graph, method, variant and metric, from a row per run and metric."""
    typed = results.assign(unconverged=~results["converged"], epochs=results["epochs"].astype(float))
    summary = (
        typed.groupby(["task", "dataset", "method", "parameter", "value", "metric"], sort=False)
        .agg(
            mean=("score", "mean"),
            spread=("score", "std"),
            runs=("score", "size"),
            unconverged=("unconverged", "sum"),
            epochs=("epochs", "mean"),
            seconds=("seconds", "mean"),
        )
        .reset_index()
    )
    figures = [published(row.dataset, row.metric, row.value) for row in summary.itertuples()]
    summary.insert(list(summary).index("runs"), "published", figures)
    return summary


def as_text(summary: pd.DataFrame) -> str:
    """A table per task and graph, each ending with the paper's own figures."""
    groups = summary.groupby(["task", "dataset"], sort=False)
    parts = [f"{dataset}, {task}\n{_table(task, part)}" for (task, dataset), part in groups]
    if summary["unconverged"].any():
        parts.append(f"{NOT_CONVERGED} had not converged")
    return "\n\n".join(parts)


def row_label(method: str, parameter: str, value: object) -> str:
    """A method and its variant in a few words."""
    if not parameter:
        return method
    return f"{method}, {value}" if parameter == "variant" else f"{method}, {parameter} {value}"


def _table(task: str, part: pd.DataFrame) -> str:
    measured = {}
    from_paper = {}
    for (method, parameter, value), rows in part.groupby(["method", "parameter", "value"], sort=False):
        measured[row_label(method, parameter, value)] = _measured_cells(task, rows)
        # Only AMGC's authors give figures for their ablations.
        variant = f", {value}" if task == "clustering" and parameter == "variant" else ""
        cells = {row.metric: _figure(task, row.published) for row in rows.itertuples()}
        from_paper[f"{PAPER_OF_TASK[task]}{variant}, published"] = cells
    lines = measured | from_paper
    return pd.DataFrame(list(lines.values()), index=list(lines)).fillna("").to_string()


def _measured_cells(task: str, rows: pd.DataFrame) -> dict[str, str]:
    """One method's line, from a row per metric."""
    cells = {}
    for row in rows.itertuples():
        cells[row.metric] = _figure(task, row.mean)
        if pd.notna(row.spread):
            cells[row.metric] += f" ± {_figure(task, row.spread)}"
    first = rows.iloc[0]
    cells["runs"] = str(first["runs"])
    if first["unconverged"]:
        cells["runs"] += f" ({first['unconverged']}{NOT_CONVERGED})"
    cells["CPU s"] = f"{first['seconds']:.1f}"
    return cells


def _figure(task: str, value: float) -> str:
    """Ranking scores as fractions and the rest in percent, as the papers print them."""
    if pd.isna(value):
        return "-"
    return f"{value:.4f}" if task == "profiling" else f"{100 * value:.2f}"
