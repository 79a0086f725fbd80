"""Means and spreads of a benchmark's runs, beside the published figures."""

import pandas as pd

from graphfill.evaluation.papers.published import published

ROW = ["method", "parameter", "value"]
PAPER = {"clustering": "AMGC", "profiling": "SAGA", "classification": "SAGA"}
NOT_CONVERGED = "*"


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """A row per task, graph, method, variant and metric, from a row per run and metric."""
    typed = results.assign(unconverged=~results["converged"], epochs=results["epochs"].astype(float))
    summary = (
        typed.groupby(["task", "dataset", *ROW, "metric"], sort=False)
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
    figures = [published(*key) for key in summary[["dataset", "metric", "value"]].itertuples(index=False)]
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
    ours, theirs = {}, {}
    for key, rows in part.groupby(ROW, sort=False):
        cells, first = rows.set_index("metric"), rows.iloc[0]
        marked = f" ({first['unconverged']}{NOT_CONVERGED})" if first["unconverged"] else ""
        ours[row_label(*key)] = {
            **{metric: _figure(task, cell["mean"], cell["spread"]) for metric, cell in cells.iterrows()},
            "runs": f"{first['runs']}{marked}",
            "CPU s": f"{first['seconds']:.1f}",
        }
        variant = f", {first['value']}" if task == "clustering" and first["parameter"] == "variant" else ""
        theirs[f"{PAPER[task]}{variant}, published"] = {
            metric: _figure(task, figure, float("nan")) for metric, figure in cells["published"].items()
        }
    return pd.DataFrame(list((ours | theirs).values()), index=list(ours | theirs)).fillna("").to_string()


def _figure(task: str, mean: float, spread: float) -> str:
    """Ranking scores as fractions and the rest in percent, as the papers print them."""
    if pd.isna(mean):
        return "-"
    texts = [f"{x:.4f}" if task == "profiling" else f"{100 * x:.2f}" for x in (mean, spread) if pd.notna(x)]
    return " ± ".join(texts)
