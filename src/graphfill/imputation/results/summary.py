"""What was written in each column and what was left blank, as a frame and in words."""

from collections.abc import Sequence

import pandas as pd

from graphfill.imputation import verdicts
from graphfill.imputation.results.cells import table_and_column
from graphfill.imputation.results.outcome import Outcome
from graphfill.imputation.results.shared_gaps import shared_gap_notes
from graphfill.utils.wording import counted

GAP_COLUMNS = ["table", "column", "gaps", "filled", "blank", "why_blank"]
MOST_LISTED_RULES = 20
MOST_LISTED_REASONS = 4


def column_frame(outcome: Outcome) -> pd.DataFrame:
    """A row for each column with gaps, most gaps first, with its counts and its verdict."""
    ledgers = sorted(outcome.ledgers.values(), key=lambda ledger: -len(ledger.nodes))
    rows = []
    for ledger in ledgers:
        table, column = table_and_column(outcome.table_graph, ledger.name)
        n_filled = int(ledger.is_filled.sum())
        rows.append(
            {
                "table": table,
                "column": column,
                "gaps": len(ledger.nodes),
                "filled": n_filled,
                "blank": len(ledger.nodes) - n_filled,
                "why_blank": ledger.blank_counts(),
            }
        )
    names = pd.Index([ledger.model_name for ledger in ledgers], dtype=object)
    return pd.DataFrame(rows, index=names, columns=GAP_COLUMNS).join(outcome.verdicts)


def describe_outcome(outcome: Outcome) -> str:
    """A matrix or a wide block is always filled completely, so it gets only its verdicts."""
    rules = [] if outcome.is_matrix else [str(rule) for rule in outcome.encoding.rules]
    rule_lines = describe_rules(rules, complete=outcome.policy.complete)
    if outcome.is_matrix or outcome.is_streamed:
        return "\n".join([verdicts.describe(outcome.verdicts), *rule_lines])
    columns = column_frame(outcome)
    if columns.empty:
        return "There are no gaps."

    # The columns of a wide block share one verdict, which is named after none of them.
    is_pooled = columns["verdict"].isna() & (columns["blank"] == 0) & (outcome.wide is not None)
    lines = ["Gaps, and scores on held-out values like those that were filled:"]
    lines += _describe_gaps(columns[~is_pooled])
    if is_pooled.any():
        names = [field.name for field in outcome.encoding.fields]
        for name, verdict in outcome.verdicts.drop(index=names, errors="ignore").iterrows():
            lines.append(f"  {name}  every gap filled; {verdicts.score_words(verdict)}")
    lines += rule_lines
    lines += shared_gap_notes(outcome.graph, list(outcome.ledgers.values()))
    return "\n".join(lines)


def describe_rules(rules: Sequence[str], *, complete: bool) -> list[str]:
    if not rules:
        return []
    if complete:
        lines = ["Every known row obeys these rules, and so do the fills wherever a value could:"]
    else:
        lines = ["Every known row obeys these rules, so the filled rows do too:"]
    lines += [f"  {rule}" for rule in rules[:MOST_LISTED_RULES]]
    if len(rules) > MOST_LISTED_RULES:
        lines.append(f"  ... and {len(rules) - MOST_LISTED_RULES} more")
    return lines


def _describe_gaps(columns: pd.DataFrame) -> list[str]:
    """A line for each row of `column_frame`, and below it the details."""
    lines_by_name = {name: _describe_column(row) for name, row in columns.iterrows()}
    return verdicts.aligned(lines_by_name)


def _describe_column(row: pd.Series) -> list[str]:
    counts = f"{row['filled']:,} of {counted(row['gaps'], 'gap')} filled"
    is_checked = pd.notna(row["verdict"])
    # With no fills, a score is of use only if it says why, or if the rows can still be ranked.
    is_of_use = row["filled"] > 0 or row["verdict"] == "none" or pd.notna(row["auc"])
    lines = [f"{counts}; {verdicts.score_words(row)}" if is_checked and is_of_use else f"{counts}."]
    if is_checked and row["filled"] > 0:
        lines += verdicts.detail_lines(row)

    reasons = list(row["why_blank"].items())
    for reason, count in reasons[:MOST_LISTED_REASONS]:
        lines.append(f"{count:,} left blank: {reason}.")
    n_others = sum(count for _, count in reasons[MOST_LISTED_REASONS:])
    if n_others:
        lines.append(f"{n_others:,} left blank for other reasons, which --cells lists.")
    return lines
