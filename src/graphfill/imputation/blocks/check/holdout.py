"""Choose known values to hold out, so that they resemble the real gaps."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.imputation.blocks.stages.walks import MOST_LEVELS, Walks

N_FOLDS, N_PARTS = 10, 5
SAMPLED_ROWS = 12_000
MOST_CLUMPING_STEPS = 64
CLUMPED_FROM = 2.5 / N_FOLDS
"""Gaps are clumped if they lack this share of the known neighbours that known values have."""


class Sample(NamedTuple):
    """Some nodes, with their rows of the mask and their degrees, of shape (n_rows, 1)."""

    rows: np.ndarray
    known: np.ndarray
    degree: np.ndarray


class HoldOut(NamedTuple):
    """The `examples`, in random order, are predicted while their whole fold is hidden.

    Attributes
    ----------
    folds : Tall of shape (n_nodes, 1); -1 for the nodes of other types, which are never hidden
    clumped : whether a fold is whole patches or groups of nodes
    attributes : the examples' modelled columns
    example_folds, parts : of shape (n_examples,); each part is checked by a model of the other parts
    gaps : a sample of the nodes that have a gap to fill
    """

    folds: Tall
    clumped: bool
    examples: Sample
    attributes: Any
    example_folds: np.ndarray
    parts: np.ndarray
    gaps: Sample


def hold_out(
    space: Workspace,
    applies: Tall,
    groups: np.ndarray,
    n_rows: int,
    labels: Sequence[Tall],
    rng: np.random.Generator,
) -> HoldOut:
    """Draw the folds, about `n_rows` examples, and the sample of gaps.

    Parameters
    ----------
    applies : Tall of shape (n_nodes, 1): one for the nodes to fill
    groups : the mask groups of the columns to fill
    labels : Talls of shape (n_nodes, 1), each of which puts nodes in groups, or in none with -1
    """
    known = space.map(_known, space.known, applies, groups=groups)
    n_nodes, n_some, n_whole, *others = space.total(_counts, known, applies)
    counts, seeds = np.array(others), rng.integers(2**31, size=3).tolist()
    gap_shares = ((n_nodes - counts) / max(np.sum(n_nodes - counts), 1)).astype(np.float32)[:, None]
    missing = space.map(
        lambda x, applies, shares: (1 - x) @ shares * applies, known, applies, shares=gap_shares
    )
    folds, clumped = _draw_folds(space, applies, missing, n_nodes, labels, seeds[0])
    counts = np.where(counts > 0, counts, np.inf)
    # On a large graph, a few folds hold enough examples.
    used = N_FOLDS if clumped else int(np.clip(np.ceil(N_FOLDS * n_rows / counts.min()), 1, N_FOLDS))
    rate = n_rows * N_FOLDS / used / counts / len(counts) if n_some > n_rows else np.ones(len(counts))
    chance = space.map(_example_chance, known, folds, rate=rate.astype(np.float32)[:, None], used=used)
    examples = sample(space, rng.permutation(draw_rows(space, chance, seeds[1])))
    rate = min(n_rows, SAMPLED_ROWS) / max(n_nodes - n_whole, 1)
    chance = space.map(lambda x, rate: rate * blocks.floats(x > 0), missing, rate=float(rate))
    example_folds = space.take(folds, examples.rows)[:, 0].astype(int)
    clumped = clumped and len(np.unique(example_folds)) > 2
    # Patches stay whole, or a part would be predicted from its own neighbours.
    order = np.unique(example_folds, return_inverse=True)[1] if clumped else np.arange(len(example_folds))
    attributes, gaps = space.take(space.attributes, examples.rows), draw_rows(space, chance, seeds[2])
    return HoldOut(folds, clumped, examples, attributes, example_folds, order % N_PARTS, sample(space, gaps))


def draw_rows(space: Workspace, chance: Tall, seed: int) -> np.ndarray:
    """The numbers of some nodes, each drawn with its `chance`, of shape (n_nodes, 1)."""
    drawn = space.map(
        lambda x, index, seed: blocks.uniform(index, 1, seed) < x, chance, space.index, seed=seed
    )
    return np.flatnonzero(np.concatenate(list(space.stream(lambda x: x, drawn))))


def sample(space: Workspace, rows: np.ndarray) -> Sample:
    return Sample(rows, space.take(space.known, rows), space.take(space.degree, rows))


def random_folds(index: Block, *, seed: int) -> Block:
    """A column of fold numbers that depend only on each node's number."""
    return blocks.namespace(index).floor(N_FOLDS * blocks.uniform(index, 1, seed))


def validation_sets(parts: np.ndarray, enough: int) -> np.ndarray:
    """For rows in random order, the number of the model that must not see each one, or -1.

    Few rows are cross-validated over all `parts`. Of many, `enough` are set aside, for fewer models.
    """
    ranks = np.argsort(np.argsort(parts, kind="stable"))
    whole = np.searchsorted(np.cumsum(np.bincount(parts)), enough, "right")
    return np.where(parts < whole if whole else ranks < enough, parts, -1)


def gap_patterns(
    known: np.ndarray, real: np.ndarray, asked: np.ndarray, at_once: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, ...]]:
    """Hide the `asked` columns of the mask `known`, `at_once` at a time, with what real gaps lack too.

    Yields the columns, and `known` without them. Each example imitates a row of the `real` gaps that has
    the same rank in its number of gaps, and loses only as many values as it takes to equal that row.
    If a column has no real gaps, a quarter of the examples lose their whole row.
    """
    n_rounds = int(np.ceil(len(asked) / at_once))
    for columns in (asked[start::n_rounds] for start in range(n_rounds)):
        odds = real[:, columns].sum(axis=1)
        if odds.any():
            donors = real[rng.choice(len(real), len(known), p=odds / odds.sum())]
        else:
            donors = np.broadcast_to(rng.random((len(known), 1)) < 0.25, known.shape)
        left = known.copy()
        left[:, columns] = False
        lacking = (~left).sum(axis=1)
        # Rows that lack the columns are no examples of them, and take no donor's place.
        usable, rank = known[:, columns].any(axis=1), np.zeros(len(known), int)
        order = np.argsort(np.argsort((lacking + rng.random(len(known)))[usable]))
        rank[usable] = (order + 0.5) * len(known) / max(len(order), 1)
        donors = donors[np.argsort(donors.sum(axis=1), kind="stable")[rank]]
        spare = donors & left
        chance = (donors.sum(axis=1) - lacking) / np.maximum(spare.sum(axis=1), 1)
        yield columns, left & ~(spare & (rng.random(known.shape, np.float32) < chance[:, None]))


def _draw_folds(
    space: Workspace, applies: Tall, missing: Tall, n_nodes: float, labels: Sequence[Tall], seed: int
) -> tuple[Tall, bool]:
    """Random folds or, if gaps come in groups or patches, folds that are as cut off as the gaps."""
    folds, cut_offs = None, []
    if labels:
        rate = float(SAMPLED_ROWS / max(n_nodes, 1))
        rows = draw_rows(space, space.map(lambda x, rate: x * rate, applies, rate=rate), seed + 1)
        shares = space.take(missing, rows)[:, 0]
        cut_offs = [_group_cut_off(space.take(x, rows)[:, 0], shares) for x in labels]
    if max(cut_offs, default=0) >= CLUMPED_FROM:
        settings = {"share": float(max(cut_offs)), "seed": seed}
        folds = space.map_on_host(_group_folds, labels[int(np.argmax(cut_offs))], space.index, **settings)
    elif space.n_edges >= 100:
        folds = _patches(space, applies, missing, seed)
    drawn = space.map(random_folds, space.index, seed=seed) if folds is None else folds
    return space.map(lambda x, applies: (x + 1) * applies - 1, drawn, applies), folds is not None


def _cut_off(here: np.ndarray, there: np.ndarray) -> float:
    """From the missing shares of nodes and of their neighbours: how much less gaps see than known values."""
    if min(here.sum(), ((1 - here) * (1 - there)).sum()) < 20:
        return 0.0
    return float(1 - np.average(1 - there, weights=here) / np.average(1 - there, weights=1 - here))


def _group_cut_off(labels: np.ndarray, missing: np.ndarray) -> float:
    groups = pd.Series(missing[labels >= 0]).groupby(labels[labels >= 0])
    sizes, sums = (groups.transform(x).to_numpy() for x in ("size", "sum"))
    if sizes.max(initial=0) > len(labels) / N_FOLDS:
        return 0.0
    here = missing[labels >= 0][sizes > 1]
    grouped = float(missing[labels >= 0].sum() / max(missing.sum(), 1e-9))
    return grouped * _cut_off(here, (sums[sizes > 1] - here) / (sizes[sizes > 1] - 1))


def _group_folds(labels: Block, index: Block, *, share: float, seed: int) -> Block:
    """This `share` of the groups stay whole."""
    whole = (labels >= 0) & (blocks.uniform(labels[:, 0], 1, seed + 2) < share)
    return np.where(whole, random_folds(labels[:, 0], seed=seed + 3), random_folds(index, seed=seed))


def _patches(space: Workspace, applies: Tall, missing: Tall, seed: int) -> Tall | None:
    """If gaps lie next to gaps, folds from noise that is smoothed until they do so as much."""
    ends = np.stack(space.sample_edges(SAMPLED_ROWS, seed)[:2])
    found = space.take(space.map(blocks.side_by_side, applies, missing), ends.ravel()).reshape(2, -1, 2)
    inside = found[..., 0].all(axis=0)
    ends, shares = ends[:, inside], found[:, inside, 1]
    if _cut_off(shares.ravel(), shares[::-1].ravel()) < CLUMPED_FROM:
        return None
    # No patch resembles a gap that is out of reach. `resemblance` cuts off examples for those.
    known = space.map(lambda applies, missing: applies * blocks.floats(missing < 0.5), applies, missing)
    (mass,) = Walks(space).predict(known, [MOST_LEVELS - 1])
    shares = shares[:, space.take(mass, ends[0])[:, 0] > 0]
    if (cut_off := _cut_off(shares.ravel(), shares[::-1].ravel())) < CLUMPED_FROM:
        return None
    noise = space.map(lambda index, seed: blocks.uniform(index, N_FOLDS, seed) - 0.5, space.index, seed=seed)
    step = space.map(lambda degree: 1 / (degree + 1), space.degree)
    for _ in range(MOST_CLUMPING_STEPS):
        noise = space.product(noise, step, [(step, noise)])
        centre = space.total(lambda x: blocks.namespace(x).sum(x, axis=0), noise) / space.n_nodes
        settings = {"centre": centre.astype(np.float32)}
        folds = space.map(lambda x, centre: blocks.floats(blocks.top_k(x - centre, 1)), noise, **settings)
        first, second = space.take(folds, ends.ravel()).reshape(2, -1)
        if np.mean(first == second) >= cut_off or np.bincount(first.astype(int)).max() > len(first) / 3:
            break
    return folds


def _known(known: Block, applies: Block, *, groups: Block) -> Block:
    return blocks.floats(blocks.namespace(known).take(known, groups, axis=1)) * applies


def _counts(known: Block, applies: Block) -> Block:
    """The nodes to fill; those with some and with all values known; and each group's known values."""
    xp = blocks.namespace(known)
    extremes = (extreme(known, axis=1, keepdims=True) for extreme in (xp.max, xp.min))
    return xp.sum(blocks.side_by_side(applies, *extremes, known), axis=0)


def _example_chance(known: Block, folds: Block, *, rate: Block, used: int) -> Block:
    return blocks.times(known, rate) * blocks.floats(folds < used)
