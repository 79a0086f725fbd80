"""Choose known values to hold out, so that they resemble the real gaps."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphfill.compute import Block, Tall, Workspace, blocks

N_FOLDS = 10
MOST_ROWS = 12_000
MOST_MASK_CELLS = 2**23
MOST_CHECKED_CELLS = 2**21
MOST_CLUMPING_STEPS = 64


class Sample(NamedTuple):
    """Some nodes, with their rows of the mask and their degrees."""

    rows: np.ndarray
    known: np.ndarray
    degree: np.ndarray


class HoldOut(NamedTuple):
    """Every node has a fold. The `examples` are predicted while their whole fold is hidden."""

    folds: Tall
    clumped: bool
    examples: Sample
    example_folds: np.ndarray
    anyone: Sample


def hold_out(space: Workspace, counts: np.ndarray, n_checked: int, rng: np.random.Generator) -> HoldOut:
    """Draw the folds, the examples and a uniform sample of nodes. `counts` is the known rows per group."""
    wanted = int(
        np.clip(min(MOST_MASK_CELLS // len(counts), MOST_CHECKED_CELLS // n_checked), 1500, MOST_ROWS)
    )
    folds, clumped = _draw_folds(space, int(rng.integers(2**31)))
    # On a large graph, a few folds hold enough examples.
    counts = np.where(counts > 0, counts, np.inf)
    used = N_FOLDS if clumped else int(np.clip(np.ceil(N_FOLDS * wanted / counts.min()), 1, N_FOLDS))
    rate = wanted * N_FOLDS / used / counts / len(counts)
    if space.total(_count_known, space.known) <= wanted:
        rate = np.ones_like(rate)
    settings = {"rate": rate.astype(np.float32)[:, None], "used": used, "seed": int(rng.integers(2**31))}
    flags = space.stream(_is_example, space.known, folds, space.index, **settings)
    start, rows = 0, []
    for block in flags:
        rows.append(start + np.flatnonzero(block))
        start += len(block)
    examples = _sample(space, rng.permutation(np.concatenate(rows)))
    anyone = np.sort(rng.choice(space.n_nodes, min(space.n_nodes, 2 * wanted), replace=False))
    example_folds = space.take(folds, examples.rows)[:, 0]
    clumped = clumped and len(np.unique(example_folds)) > 2
    return HoldOut(folds, clumped, examples, example_folds, _sample(space, anyone))


def random_folds(index: Block, *, seed: int) -> Block:
    """A column of fold numbers that depend only on each node's number."""
    return blocks.namespace(index).floor(N_FOLDS * blocks.uniform(index, 1, seed))


def degree_weights(holdout: HoldOut, groups: np.ndarray) -> np.ndarray:
    """A weight per example, under which their degrees are distributed like those of these groups' gaps."""
    own, anyone = (
        np.ceil(np.log2(1 + x.degree[:, 0])).astype(int) for x in (holdout.examples, holdout.anyone)
    )
    n_bins = 1 + max(own.max(initial=0), anyone.max())
    gaps = np.bincount(anyone, 1 - holdout.anyone.known[:, groups].mean(axis=1), n_bins)
    present = np.bincount(own, holdout.examples.known[:, groups].mean(axis=1), n_bins)
    if not present.any():
        return np.ones(len(own))
    # A few pretended gaps among the examples keep a handful of real ones from deciding everything.
    wanted = (gaps + 20 * present / present.sum()) / (gaps.sum() + 20)
    return np.minimum((wanted * present.sum() + 2) / (present + 2), 10)[own]


def gap_patterns(
    known: np.ndarray, real: np.ndarray, asked: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, ...]]:
    """Hide each `asked` group in turn, along with what real gaps in it lack too.

    Yields the groups, and the examples' mask `known` without them. Each example imitates a row of the
    `real` gaps that has the same rank in its number of gaps, and loses only as many values as it takes
    to equal that row. If a group has no real gaps, half of the examples lose their whole row.
    """
    n_rounds = int(np.ceil(len(asked) / max(1, known.shape[1] // 12)))
    for groups in (asked[start::n_rounds] for start in range(n_rounds)):
        odds = real[:, groups].sum(axis=1)
        if odds.any():
            donors = real[rng.choice(len(real), len(known), p=odds / odds.sum())]
        else:
            donors = np.broadcast_to(rng.random((len(known), 1)) < 0.5, known.shape)
        left = known.copy()
        left[:, groups] = False
        lacking = (~left).sum(axis=1)
        rank = np.argsort(np.argsort(lacking + rng.random(len(known))))
        donors = donors[np.argsort(donors.sum(axis=1), kind="stable")[rank]]
        spare = donors & left
        chance = (donors.sum(axis=1) - lacking) / np.maximum(spare.sum(axis=1), 1)
        yield groups, left & ~(spare & (rng.random(known.shape, np.float32) < chance[:, None]))


def _draw_folds(space: Workspace, seed: int) -> tuple[Tall, bool]:
    """Random folds or, if gaps lie next to gaps, patches of the graph that are as cut off as the gaps."""
    folds = space.map(random_folds, space.index, seed=seed)
    sources, targets, _ = space.sample_edges(MOST_ROWS, seed)
    if len(sources) < 100:
        return folds, False
    share = space.map(
        lambda x: blocks.namespace(x).mean(blocks.floats(x), axis=1, keepdims=True), space.known
    )
    here, there = (space.take(share, np.r_[ends])[:, 0] for ends in ((sources, targets), (targets, sources)))
    if min((1 - here).sum(), (here * there).sum()) < 20:
        return folds, False
    cut_off = 1 - np.average(there, weights=1 - here) / np.average(there, weights=here)
    if cut_off < 2.5 / N_FOLDS:
        return folds, False
    noise = space.map(lambda index, seed: blocks.uniform(index, N_FOLDS, seed) - 0.5, space.index, seed=seed)
    step = space.map(lambda degree: 1 / (degree + 1), space.degree)
    for _ in range(MOST_CLUMPING_STEPS):
        noise = space.product(noise, step, [(step, noise)])
        centre = (space.total(lambda x: blocks.namespace(x).sum(x, axis=0), noise) / space.n_nodes).astype(
            "f4"
        )
        folds = space.map(lambda x, centre: blocks.floats(blocks.top_k(x - centre, 1)), noise, centre=centre)
        ends = space.take(folds, np.r_[sources, targets]).reshape(2, -1)
        if (
            np.mean(ends[0] == ends[1]) >= cut_off
            or np.bincount(ends[0].astype(int)).max() > len(sources) / 3
        ):
            break
    return folds, True


def _sample(space: Workspace, rows: np.ndarray) -> Sample:
    return Sample(rows, space.take(space.known, rows), space.take(space.degree, rows))


def _count_known(known: Block) -> Block:
    xp = blocks.namespace(known)
    return xp.count_nonzero(xp.any(known, axis=1))


def _is_example(known: Block, folds: Block, index: Block, *, rate: Block, used: int, seed: int) -> Block:
    return (blocks.uniform(index, 1, seed) < blocks.times(blocks.floats(known), rate)) & (folds < used)
