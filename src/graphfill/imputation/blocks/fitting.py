"""Fit one submodel: build the examples' features once, then fit and check each target."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphfill.imputation.blocks.check.holdout import N_PARTS
from graphfill.imputation.blocks.check.resemblance import resembling_gaps
from graphfill.imputation.blocks.check.verdicts import FEWEST_VALUES, Findings
from graphfill.imputation.blocks.dense_targets import fit_dense
from graphfill.imputation.blocks.features import Features, own_cells
from graphfill.imputation.blocks.layout import Target, standardised
from graphfill.imputation.blocks.linear import Visible, fit_linear
from graphfill.imputation.blocks.nodes import kept_rows
from graphfill.imputation.blocks.problem import Problem
from graphfill.imputation.blocks.ranked_targets import fit_ranked
from graphfill.imputation.blocks.stages.sparse_ridge import compacted
from graphfill.imputation.blocks.submodel import Sources, Submodel, sparse_columns, with_blanks
from graphfill.imputation.blocks.targets import OTHER_COLUMNS, Examples, Inputs, SourceNames, TargetModel
from graphfill.utils.progress import progress

RANKED_ROWS = 4000
"""A ranked target's stack learns from the examples of as few folds as hold this many."""
LINKS = "particular neighbours"


def fit_submodel(problem: Problem, rng: np.random.Generator) -> tuple[Submodel, list[Findings]]:
    """The submodel, and the findings on each of its targets."""
    layout, holdout = problem.layout, problem.holdout
    with progress("Fitting", 1 + len(layout.targets)) as advance:
        shared = _Shared(problem, rng) if len(holdout.parts) >= FEWEST_VALUES else None
        advance()

        def fit(number: int) -> tuple[TargetModel, Findings]:
            fitted = shared.fit(number) if shared else _unchecked(problem, layout.targets[number])
            advance()
            return fitted

        models, findings = map(list, zip(*problem.space.each(fit, range(len(layout.targets))), strict=True))
    submodel = Submodel(
        problem.scope, problem.projection, layout.scaling, problem.floor, list(layout.targets), models
    )
    if shared and any(x.blend or x.ranker for x in models):
        linear = shared.linear if any(x.blend for x in models) else None
        sources = shared.sources if any(x.stack or x.ranker for x in models) else None
        submodel = submodel._replace(view=shared.view, linear=linear, sources=sources)
    return submodel, findings


def _unchecked(problem: Problem, target: Target) -> tuple[TargetModel, Findings]:
    part, known = problem.layout.part(target.columns), problem.holdout.examples.known
    rows = np.flatnonzero(known[:, part.strip.groups].any(axis=1))
    values = standardised(problem.holdout.attributes, known, part=part)[rows]
    return fit_dense(
        Examples(target, problem.field(target), values, values, rows, []), None, [], part, problem.floor
    )


class _Votes(NamedTuple):
    """The levels of a ranked target's examples; the positions of those that are tried, and their votes."""

    members: sparse.csr_array
    tried: np.ndarray
    votes: list[sparse.csr_array]


class _Shared:
    """All of the fit that needs the graph. `fit` does the rest on the host, for targets side by side."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self._problem, layout, holdout, targets = (
            problem,
            problem.layout,
            problem.holdout,
            problem.layout.targets,
        )
        self.view = problem.view()
        self.sources = problem.sources() if any(map(problem.is_stacked, targets)) else None
        paths = self.sources and self.sources.paths
        loops = paths.loops if paths and any(route.is_foreign for route in paths.routes) else []
        self._grouped = bool(loops)
        groups = [int(layout.groups[x.columns[0]]) for x in targets]
        self._nodes, self._labels = resembling_gaps(
            problem.space, holdout, groups, self.view.n_levels, loops, rng
        )
        features = Features(self._nodes, layout, self.view)
        sums = features.component_sums()
        self._checked = [layout.checked(x, len(holdout.parts), rng) for x in targets]
        # For each modelled column and each attribute, the first modelled column of its table column.
        first, self._first = np.arange(len(layout.groups)), np.arange(problem.graph.n_columns)
        for field, columns in problem.fields:
            first[columns] = self._first[field.columns] = columns[0]
        self.linear, self._trials = fit_linear(
            features, sums, holdout, [x for x, _ in self._checked], first, rng
        )
        if self.sources is not None:
            self._inputs, self._names = self._all_inputs(features, sums, self.sources)
            narrow = [x.columns for x in targets if x.is_narrow and problem.is_stacked(x)]
            self._looped = np.sort(np.concatenate([np.zeros(0, int), *narrow]))
            self._loops = features.loop_means(self.sources.paths, layout.part(self._looped)) if narrow else []
            self._votes = {x.name: self._votes_for(x, self.sources) for x in targets if x.ranked}

    def fit(self, number: int) -> tuple[TargetModel, Findings]:
        problem, holdout, trial = self._problem, self._problem.holdout, self._trials[number]
        target, (columns, stands_for) = problem.layout.targets[number], self._checked[number]
        known, part = holdout.examples.known[:, problem.layout.groups[columns]], problem.layout.part(columns)
        rows, loops = np.flatnonzero(known.any(axis=1)), []
        values = standardised(holdout.attributes[rows], holdout.examples.known[rows], part=part)
        labels = [(own[rows], real) for own, real in self._labels[number]]
        examples = Examples(
            target, problem.field(target), values, known[rows] * stands_for, holdout.parts[rows], labels
        )
        if problem.is_stacked(target):
            examples = examples._replace(inputs=self._visible_inputs(trial.visible, rows), names=self._names)
            if target.ranked:
                members, tried, votes = self._votes[target.name]
                shares, n_known = (
                    problem.moments.mean[target.attributes],
                    problem.moments.n_known[target.attributes[0]],
                )
                return fit_ranked(
                    examples._replace(values=members),
                    shares,
                    n_known,
                    tried,
                    votes,
                    holdout.clumped,
                    self._grouped,
                )
            loops = [x[np.ix_(rows, np.searchsorted(self._looped, columns))] for x in self._loops]
        return fit_dense(examples, trial.rows(rows), loops, part, problem.floor)

    def _all_inputs(
        self, features: Features, sums: list[np.ndarray], sources: Sources
    ) -> tuple[Inputs, SourceNames]:
        """The examples' inputs with all their cells."""
        problem, space, (rows, known, _) = self._problem, self._problem.space, self._problem.holdout.examples
        cells = own_cells(problem.holdout.attributes, known, part=problem.layout.part(sources.cells))
        context = features.context(sources.paths, sums)
        words = sparse_columns(problem.raw.take(problem.raw.attributes, rows), columns=sources.words)
        links = features.links(sources.paths, space.put(rows, np.ones((len(rows), 1), np.float32)))
        _, links = compacted(kept_rows(space.take(links, rows), ~self._nodes.cut[:, None]))
        names = np.array([str(x) for x in problem.graph.column_names], object)
        names[sources.words] = OTHER_COLUMNS
        for field, _ in (x for x in problem.fields if not x[0].wide):
            names[field.columns] = field.name
        cell_names = names[problem.attribute_of[sources.cells]]
        word_names = np.concatenate([names[sources.words], cell_names[sources.blanks], [LINKS]])
        inputs = Inputs(cells, context.values, words, links)
        return inputs, SourceNames(cell_names.tolist(), context.sources, word_names)

    def _visible_inputs(self, visible: Visible, rows: np.ndarray) -> Inputs:
        """These examples' inputs, without the cells that they lost along with the target."""
        assert self.sources is not None
        cells, context, words, links = self._inputs.rows(rows)
        owners = self._first[self.sources.words[words.indices]]
        words.data *= visible.at(np.repeat(rows, np.diff(words.indptr)), owners)
        words.eliminate_zeros()
        cells = np.where(visible.at(rows[:, None], self.sources.cells), cells, np.nan)
        # A cell that every example lacks, as the target's own, says nothing by that.
        varying = np.where(np.isnan(cells).all(axis=0), 0, cells)
        return Inputs(cells, context, with_blanks(words, varying, blanks=self.sources.blanks), links)

    def _votes_for(self, target: Target, sources: Sources) -> _Votes:
        layout, holdout, raw = self._problem.layout, self._problem.holdout, self._problem.raw
        rows = np.flatnonzero(holdout.examples.known[:, layout.groups[target.columns[0]]])
        levels, folds = (
            raw.map_on_host(sparse_columns, raw.attributes, columns=target.attributes),
            holdout.example_folds[rows],
        )
        last = max(
            int(np.searchsorted(np.cumsum(np.bincount(folds)), RANKED_ROWS)), N_PARTS * holdout.clumped
        )
        tried = np.flatnonzero(folds <= last)[: 2 * RANKED_ROWS]
        features = Features(self._nodes.only(rows[tried]), layout, self.view)
        votes = features.votes(sources.paths, levels, len(target.attributes)) if len(tried) else []
        return _Votes(raw.take(levels, holdout.examples.rows[rows]), tried, votes)
