"""Where gaps lie apart from the known rows, and known rows that lie apart in the same way.

Sorted by a column, the gaps form runs in which no value is known. Runs that chance does not explain are whole
groups, repeated rows, holes in a series or in the graph, or the newest rows. The check holds out like runs.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammainc

from graphfill.imputation.check.conditions import Condition, Exclusion
from graphfill.imputation.check.tallies import GapTally, counts_links
from graphfill.imputation.features.feature import LEARNED_ROLES, Role

FEWEST_UNITS = 10
"""Fewer independent cases cannot vouch for a 90% interval."""
RUN_P_VALUE = 1e-4
LEAST_GATHERING = 0.4
UNLIKE = "no known row is like them"


class Runs(NamedTuple):
    """The runs along one feature that chance does not explain: their ends' positions, and their gaps."""

    tally: GapTally
    firsts: np.ndarray
    lasts: np.ndarray
    sizes: np.ndarray

    @property
    def is_at_end(self) -> np.ndarray:
        """Which runs lie beyond all known rows. Ids are no measure, so new ones are beyond nothing."""
        if self.tally.feature.role not in (Role.NUMBER, Role.DATE):
            return np.zeros(len(self.sizes), bool)
        return (self.firsts == 0) | (self.lasts == len(self.tally.values) - 1)


class Apartness(NamedTuple):
    """How the gaps lie apart along one `feature`, and how known rows imitate that.

    Attributes
    ----------
    cuts : the values at which the known rows are cut into units. None if each value is a unit.
    run_share : the share of those units that are held out whole
    in_run, beyond : which gaps the runs and the edge stand for, if the feature can tell in a later graph
    at_edge : the known rows nearest to the gaps that lie beyond them all
    exclusions : the gaps that nothing imitates
    """

    feature: str
    cuts: np.ndarray | None = None
    run_share: float = 0.0
    in_run: Condition | None = None
    beyond: Condition | None = None
    at_edge: Condition | None = None
    exclusions: tuple[Exclusion, ...] = ()


def find_apartness(
    tallies: list[GapTally], n_gaps: int, known_per_gap: float, rng: np.random.Generator
) -> Apartness | None:
    """Along the feature that sets most gaps apart. `known_per_gap` is the ratio of the two samples' rates."""
    candidates = [runs for runs in map(_unexplained_runs, tallies) if runs is not None]
    candidates = [runs for runs in candidates if _may_set_apart(runs.tally)]
    if not candidates:
        return None
    most = max(runs.sizes.sum() for runs in candidates)
    runs = max((runs for runs in candidates if runs.sizes.sum() >= 0.8 * most), key=_difficulty)
    apartness = _imitate_inner_runs(runs, n_gaps, known_per_gap, rng)
    if runs.tally.feature.role is Role.PATCH:
        # Small patches are most often wholly blank, yet holes are as wide as the patches that gather them.
        gathering = [x for x in tallies if x.feature.role is Role.PATCH and _gathers_gaps(x)]
        widest = min([runs.tally, *gathering], key=lambda tally: len(tally.values))
        return apartness._replace(feature=widest.feature.name)
    return _imitate_ends(runs, apartness) if runs.is_at_end.any() else apartness


def _difficulty(runs: Runs) -> tuple[bool, bool, float]:
    """Runs are hardest to bridge at an end, then where known rows have twins, then by their length."""
    tally = runs.tally
    is_mostly_at_end = runs.sizes[runs.is_at_end].sum() > runs.sizes.sum() / 2
    has_twins = tally.n_known[tally.n_known > 1].sum() > tally.n_known.sum() / 2
    return bool(is_mostly_at_end), bool(has_twins), float(runs.sizes @ np.log(runs.sizes))


def _unexplained_runs(tally: GapTally) -> Runs | None:
    """The runs from the least size at which there are clearly more than chance would make."""
    is_blank = tally.n_known == 0
    if not is_blank.any() or is_blank.all():
        return None
    if tally.is_ordered:
        steps = np.diff(is_blank.astype(int), prepend=0, append=0)
        firsts = np.flatnonzero(steps == 1)
        lasts = np.flatnonzero(steps == -1) - 1
    else:
        firsts = lasts = np.flatnonzero(is_blank)
    gaps_before = np.append(0, np.cumsum(tally.n_gaps))
    sizes = gaps_before[lasts + 1] - gaps_before[firsts]
    for least in 2 ** np.arange(int(np.log2(sizes.max())) + 1):
        kept = sizes >= least
        expected = _expected_runs(tally, int(least))
        # The incomplete gamma function is the Poisson distribution's tail.
        if kept.sum() >= 2 * expected and gammainc(kept.sum(), expected) < RUN_P_VALUE:
            return Runs(tally=tally, firsts=firsts[kept], lasts=lasts[kept], sizes=sizes[kept])
    return None


def _expected_runs(tally: GapTally, least: int) -> float:
    """How many runs of at least this size there would be if the gaps fell at random."""
    counts = tally.n_known + tally.n_gaps
    if not tally.is_ordered:
        return float(np.sum(tally.gap_rate ** counts[counts >= least]))
    before = np.append(0, np.cumsum(counts))
    stops = np.searchsorted(before, before[:-1] + least)
    fits = stops < len(before)
    begins = np.append(1, 1 - tally.gap_rate ** counts[:-1])
    return float(begins[fits] @ tally.gap_rate ** (before[stops[fits]] - before[:-1][fits]))


def _gathers_gaps(tally: GapTally) -> bool:
    """Whether the groups explain much of where the gaps are (their intraclass correlation)."""
    rates = tally.n_gaps / (tally.n_gaps + tally.n_known)
    correlation = (np.average(rates, weights=tally.n_gaps) - tally.gap_rate) / (1 - tally.gap_rate)
    return _has_units(tally) and bool(correlation > LEAST_GATHERING)


def _may_set_apart(tally: GapTally) -> bool:
    """A cell may, by leaving its gaps blank. Any other feature needs enough values to imitate them."""
    if counts_links(tally.feature):
        return bool(np.count_nonzero(tally.n_known) > 1)
    return tally.feature.role in LEARNED_ROLES or _has_units(tally)


def _has_units(tally: GapTally) -> bool:
    return bool(np.count_nonzero(tally.n_known) >= FEWEST_UNITS)


def _imitate_inner_runs(runs: Runs, n_gaps: int, known_per_gap: float, rng: np.random.Generator) -> Apartness:
    tally = runs.tally
    name = tally.feature.name
    inner = ~runs.is_at_end
    if not inner.any():
        return Apartness(name)
    has_known = tally.n_known > 0
    in_run = Condition.among(name, tally.values[has_known])._replace(is_inverted=True)
    cuts = None
    exclusions = []
    is_imitated = inner & _has_units(tally)
    if tally.is_ordered:
        longest = tally.n_known.sum() / FEWEST_UNITS
        if tally.feature.role is not Role.ORDER:
            is_imitated &= runs.sizes * known_per_gap <= 2 * longest
        in_run = _within(runs, is_imitated)
        lengths = np.minimum(runs.sizes[inner] * known_per_gap, longest)
        ends = np.cumsum(rng.choice(lengths, int(tally.n_known.sum() / lengths.min()) + 1))
        cuts = tally.values[np.searchsorted(np.cumsum(tally.n_known), ends[ends < tally.n_known.sum()])]
    if (inner & ~is_imitated).any():
        unlike = _within(runs, inner & ~is_imitated) if tally.is_ordered else in_run
        exclusions.append(Exclusion([unlike], f"{UNLIKE} in {tally.feature.source}"))
    if not is_imitated.any():
        return Apartness(name, exclusions=tuple(exclusions))
    share = runs.sizes[is_imitated].sum() / max(n_gaps - runs.sizes[~is_imitated].sum(), 1)
    if tally.feature.role not in LEARNED_ROLES:
        return Apartness(name, cuts=cuts, run_share=share)
    run_share = 1.0 if share == 1 else float(np.clip(share, 0.25, 0.8))
    return Apartness(name, cuts=cuts, run_share=run_share, in_run=in_run, exclusions=tuple(exclusions))


def _within(runs: Runs, kept: np.ndarray) -> Condition:
    values = runs.tally.values.astype(float)
    return Condition(runs.tally.feature.name, values[runs.firsts[kept]], values[runs.lasts[kept]])


def _imitate_ends(runs: Runs, apartness: Apartness) -> Apartness:
    """Hold out the known rows at the edge, as far from the rest as the gaps lie, up to half of them.

    A gap that lies further out stays blank, unless the feature is a date: new rows are always later. Gaps
    with fewer links are tried too, unless most have a single one, which no other can bear out.
    """
    tally = runs.tally
    name = tally.feature.name
    values = tally.values[tally.n_known > 0].astype(float)
    counts = tally.n_known[tally.n_known > 0]
    beyond = Condition.between(name, values[0], values[-1])._replace(is_inverted=True)
    reason = f"they lie beyond the known rows in {tally.feature.source}"
    if not _has_units(tally) and not counts_links(tally.feature):
        return apartness._replace(exclusions=(*apartness.exclusions, Exclusion([beyond], reason)))

    has_low = runs.firsts[0] == 0
    has_high = runs.lasts[-1] == len(tally.values) - 1
    most = 0.25 if has_low and has_high else 0.5
    low = _inner_edge(-values[::-1], counts[::-1], -tally.values[0], most) if has_low else -values[0]
    high = _inner_edge(values, counts, tally.values[-1], most) if has_high else values[-1]
    rest = Condition.between(name, -low, high)
    lowest = 2 * values[0] + low if has_low else -np.inf
    if counts_links(tally.feature) and not _has_mostly_single_links(tally):
        lowest = -np.inf
    reach = Condition.between(name, lowest, 2 * values[-1] - high if has_high else np.inf)
    exclusions = apartness.exclusions
    if tally.feature.role is not Role.DATE:
        exclusions += (Exclusion([reach._replace(is_inverted=True)], reason),)
    beyond = Condition.between(name, values[0] if has_low else -np.inf, values[-1] if has_high else np.inf)
    return apartness._replace(
        beyond=beyond._replace(is_inverted=True),
        at_edge=rest._replace(is_inverted=True),
        exclusions=exclusions,
    )


def _has_mostly_single_links(tally: GapTally) -> bool:
    n_links = np.rint(np.expm1(tally.values))
    return bool(tally.n_gaps[n_links == 1].sum() > tally.n_gaps[n_links > 1].sum())


def _inner_edge(values: np.ndarray, counts: np.ndarray, furthest_gap: float, most: float) -> float:
    """The greatest of the rising `values` that is not held out. From a fifth to `most` of the rows are."""
    held_share = 1 - np.cumsum(counts) / counts.sum()
    wanted = np.searchsorted(values, 2 * values[-1] - furthest_gap, "right") - 1
    earliest = np.argmax(held_share <= most)
    latest = max(np.count_nonzero(held_share >= 0.2) - 1, earliest)
    return float(values[np.clip(wanted, earliest, latest)])


def units_of(
    apartness: Apartness | None, values: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each known row's unit, from its `values` of the feature, and whether that is a run or the row alone."""
    rows = np.arange(len(values))
    if apartness is None or not apartness.run_share:
        return rows, np.zeros(len(rows), bool)
    keys = values if apartness.cuts is None else np.searchsorted(apartness.cuts, values)
    distinct, groups = np.unique(keys, return_inverse=True)
    is_run = (rng.random(len(distinct)) < apartness.run_share)[groups] & ~np.isnan(values)
    return np.where(is_run, len(rows) + groups, rows), is_run
