"""Fit one submodel: hold out known values, build their features, and fit and check each target."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from graphfill.columns import Field
from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.graph.protocol import GraphLike
from graphfill.imputation import targets
from graphfill.imputation.check.holdout import N_PARTS, SAMPLED_ROWS, draw_rows, hold_out
from graphfill.imputation.check.resemblance import resembling_gaps
from graphfill.imputation.check.verdicts import FEWEST_VALUES, Findings
from graphfill.imputation.columns import Moments, column_moments
from graphfill.imputation.features import Features, View, own_cells
from graphfill.imputation.layout import BLOCK_FROM, FEWEST_CHECKED, NARROW, floors, lay_out, standardised
from graphfill.imputation.linear import Estimates, Trial, fit_linear
from graphfill.imputation.model import Scope, Sources, Submodel, sparse_columns
from graphfill.imputation.nodes import kept_rows
from graphfill.imputation.paths import Step, find_paths, step_spaces
from graphfill.imputation.projection import MOST_ITEMS, fit_projection, is_reduced, project, projected
from graphfill.imputation.stages import walks
from graphfill.imputation.stages.components import Components
from graphfill.imputation.stages.ridge import compacted
from graphfill.imputation.targets import Examples, Inputs, TargetModel
from graphfill.utils.progress import progress

FEWEST_ROWS, MOST_STACKED_ROWS = 1500, 50_000
MASK_CELLS, CHECKED_CELLS, STACKED_CELLS = 2**23, 2**21, 400_000
"""Bounds on the examples times, in turn, the masks, the checked columns and the stacked targets."""
ROWS_PER_MASK, RANKED_ROWS = 2000, 4000
LARGE_GRAPH = 200_000
"""Above this many nodes, half as many components describe the surroundings."""
MOST_AVERAGED = 128

Job = Callable[[], tuple[TargetModel, Findings]]


class Fit:
    """The fit of the attributes that are `wanted`, of shape (n_columns,), all of which have this scope."""

    def __init__(
        self,
        space: Workspace,
        graph: GraphLike,
        moments: Moments,
        scope: Scope,
        wanted: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self._graph, self._moments, self._scope, self._rng = graph, moments, scope, rng
        self._raw = scope.edges(space, graph)
        fields = graph.encoding.fields if graph.encoding is not None else ()
        sample = self._sample() if any(x.node_types or is_reduced(x) for x in fields) else None
        self._projection, self._fields = fit_projection(fields, scope.node_types, sample and sample[0])
        self._space, groups = projected(self._raw, self._projection, graph.groups)
        self._sources = np.arange(len(groups)) if self._projection is None else self._projection.sources
        own = moments if self._projection is None else column_moments(self._space, groups)
        self._applies, self._home = scope.applies(space, graph), scope.types(graph)
        # The stack's cost grows with the square of the columns, so a wide matrix gets the linear stages alone.
        self._is_stacked = wanted.sum() <= MOST_ITEMS or any(wanted[x.start] and not x.wide for x in fields)

        chosen = wanted[self._sources]
        masks = np.unique(groups[chosen & (own.n_known > 0) if own.n_known[chosen].any() else chosen])
        n_rows = self._n_examples(groups, chosen)
        holdout = self._holdout = hold_out(self._space, self._applies, masks, n_rows, self._groupings(), rng)
        self._rows = holdout.attributes, holdout.examples.known
        if sample is not None and any(x.node_types for x in fields):
            # The examples are of one type, and say nothing of the other types' columns.
            axes = self._projection and self._projection.axes.matrix.T.tocsr()
            used = np.unique(graph.groups[self._sources])
            self._rows = sample[0] if axes is None else project(sample[0], axes=axes), sample[1][:, used]
        self._layout = lay_out(
            self._fields, graph.column_names, wanted, self._sources, groups, own, *self._rows
        )
        self._floor = floors(*self._rows, groups, own)

    def result(self) -> tuple[Submodel, list[tuple[str, Findings]]]:
        """The submodel, and the findings on each named target."""
        layout = self._layout
        shared: dict[str, Any] = {}
        with progress("Fitting", 1 + len(layout.targets)) as advance:
            enough = len(self._holdout.parts) >= FEWEST_VALUES
            jobs = self._jobs(shared) if enough else [self._unchecked(x) for x in layout.targets]
            advance()
            models, findings = zip(*self._space.each(lambda job: (job(), advance())[0], jobs), strict=True)
        needs = {
            "view": any(x.blend or x.ranker for x in models),
            "linear": any(x.blend for x in models),
            "sources": any(x.stack or x.ranker for x in models),
        }
        parts = {name: shared[name] for name, needed in needs.items() if needed}
        own = self._scope, self._projection, layout.scaling, self._floor, list(layout.targets), list(models)
        return Submodel(*own, **parts), [(x.name, y) for x, y in zip(layout.targets, findings, strict=True)]

    def _sample(self) -> tuple[Any, np.ndarray]:
        """Attributes and mask of some rows, among which every column has its share."""
        space, first = self._raw, np.unique(self._graph.groups, return_index=True)[1]
        rates = (ROWS_PER_MASK / np.maximum(self._moments.n_known[first], 1)).astype(np.float32)
        rows = draw_rows(space, space.map(_highest_rate, space.known, rates=rates), 0)
        return space.take(space.attributes, rows), space.take(space.known, rows)

    def _n_examples(self, groups: np.ndarray, chosen: np.ndarray) -> int:
        most = SAMPLED_ROWS
        if self._is_stacked and len(groups) <= NARROW:
            n_targets = sum(chosen[columns[0]] for _, columns in self._fields) or chosen.sum()
            most = int(np.clip(STACKED_CELLS // n_targets, SAMPLED_ROWS, MOST_STACKED_ROWS))
        masks = len(groups) if groups.any() else 1
        return int(
            np.clip(
                min(MASK_CELLS // masks, CHECKED_CELLS // min(chosen.sum(), FEWEST_CHECKED)),
                FEWEST_ROWS,
                most,
            )
        )

    def _is_home(self, field: Field) -> bool:
        return bool((Scope(field.node_types, []).types(self._graph) & self._home).any())

    def _groupings(self) -> list[Tall]:
        """The ways in which gaps may come in groups: by a many-level category, or by a key to another type."""
        space, along = self._raw, step_spaces(self._raw)
        fields = [x for x, _ in self._fields if x.kind == "category" and is_reduced(x) and self._is_home(x)]
        found = [space.map_on_host(_level, space.attributes, columns=x.columns) for x in fields]
        if len(self._graph.type_names) > 1:
            taken = {*self._scope.excluded, *(x.relation for x in fields)}
            for name in (x for x in self._graph.relation_names if x not in taken):
                found.append(along(Step(name, "out")).map_edges(_only_neighbour, [space.index]))
        return found

    def _view(self) -> View:
        """Find the main components of the rows, and how far walks must go."""
        space, layout, (_, known, degree) = self._space, self._layout, self._holdout.examples
        first, width = layout.targets[0], len(layout.groups)
        balanced = first.kind == "binary" and len(first.columns) == width >= BLOCK_FROM
        is_table = self._is_stacked and width <= NARROW
        rank = 31 if space.n_nodes > LARGE_GRAPH or is_table else 63
        components = Components.fit(*self._rows, layout.part(), rank, balanced)
        # Walks must reach the rarest column's values too.
        groups = np.unique([layout.groups[x.columns[0]] for x in layout.targets])
        counts = known[:, groups].sum(axis=0)
        rarest = int(groups[np.where(counts > 0, counts, np.inf).argmin()])
        mask = space.map(lambda x, group: blocks.floats(x[:, group : group + 1]), space.known, group=rarest)
        nodes = self._holdout.gaps if self._holdout.gaps.degree.any() else self._holdout.examples
        most = walks.MOST_LEVELS if width <= NARROW and not is_table else walks.MOST_LEVELS_WIDE
        n_levels = walks.Walks(space).fit(mask, nodes.rows[nodes.degree[:, 0] > 0], most)
        levels = list(range(n_levels)) if components.axes.shape[1] < 16 or n_levels <= 4 else [0, 1, 2, 4]
        return View(components, n_levels, levels, float(np.log1p(degree).mean()))

    def _jobs(self, shared: dict[str, Any]) -> list[Job]:
        """Build all that needs the graph, put it in `shared`, and give the rest of each target's fit."""
        layout, holdout, view = self._layout, self._holdout, self._view()
        nodes, gap_weights = resembling_gaps(self._space, holdout, layout, view.n_levels, self._rng)
        features = Features(nodes, layout, view)
        sums = features.component_sums()
        checked = [layout.checked(x, len(holdout.parts), self._rng) for x in layout.targets]
        user_columns = np.arange(len(layout.groups))
        for _, columns in self._fields:
            user_columns[columns] = columns[0]
        linear, trials = fit_linear(features, sums, holdout, [x for x, _ in checked], user_columns, self._rng)
        shared |= {"view": view, "linear": linear}
        stacked = [
            self._is_stacked and (x.is_narrow or x.ranked) and not np.ptp(layout.groups[x.columns])
            for x in layout.targets
        ]
        if any(stacked):
            sources = shared["sources"] = self._stack_sources()
            inputs, labels = self._inputs(features, sums, sources)
            narrow = [
                x.columns for x, own in zip(layout.targets, stacked, strict=True) if own and not x.ranked
            ]
            looped = np.sort(np.concatenate([np.zeros(0, int), *narrow]))
            loops = features.loop_means(sources.paths, layout.part(looped)) if narrow else []

        def job(number: int, votes: Any = None) -> tuple[TargetModel, Findings]:
            target, trial, (columns, stands_for) = layout.targets[number], trials[number], checked[number]
            known = holdout.examples.known[:, layout.groups[columns]]
            rows = np.flatnonzero(known.any(axis=1))
            weights = gap_weights[number][rows, None] * (1 if target.ranked else known[rows] * stands_for)
            own = (self._visible(inputs, sources, trial, rows), labels) if stacked[number] else (None, None)
            given = weights, holdout.parts[rows], *own
            if target.ranked:
                examples = Examples(target, self._field(target), votes[2], *given)
                return targets.fit_ranked(
                    examples, self._moments.mean[target.attributes], *votes[:2], holdout.clumped
                )
            values = standardised(
                holdout.attributes[rows], holdout.examples.known[rows], part=layout.part(columns)
            )
            assert trial.estimates is not None and trial.factors is not None
            estimates = Estimates(*(x[rows] for x in trial.estimates))
            trial = trial._replace(estimates=estimates, factors=trial.factors[rows], gates=trial.gates[rows])
            own_loops = (
                [x[np.ix_(rows, np.searchsorted(looped, columns))] for x in loops] if stacked[number] else []
            )
            return targets.fit_dense(
                Examples(target, self._field(target), values, *given),
                trial,
                own_loops,
                layout.scaling,
                columns,
            )

        return [
            partial(job, number, self._votes(features, sources, x) if x.ranked else None)
            for number, x in enumerate(layout.targets)
        ]

    def _unchecked(self, target: Any) -> Job:
        holdout, part = self._holdout, self._layout.part(target.columns)
        rows = np.flatnonzero(holdout.examples.known[:, part.strip.groups].any(axis=1))
        values = standardised(holdout.attributes, holdout.examples.known, part=part)[rows]
        examples = Examples(target, self._field(target), values, values, rows, None, None)
        return partial(targets.fit_dense, examples, None, [], self._layout.scaling, target.columns)  # type: ignore[arg-type]

    def _field(self, target: Any) -> Field | None:
        """The table column that the target is, if it is one."""
        return next((x for x, columns in self._fields if np.array_equal(columns, target.columns)), None)

    def _stack_sources(self) -> Sources:
        layout, pooled = self._layout, np.zeros(len(self._layout.groups), bool)
        holders = np.tile(Scope([], []).types(self._graph), (len(pooled), 1))
        words = np.zeros(self._graph.n_columns, bool)
        for field, columns in self._fields:
            holders[columns] = Scope(field.node_types, []).types(self._graph)
            words[field.columns] = is_reduced(field) and self._is_home(field)
            pooled[columns] = field.wide
        # A wide block informs as sparse words, and through the linear stages.
        pooled = np.ones_like(pooled) if not self._fields else pooled
        pooled &= pooled.sum() > 2 * MOST_ITEMS
        for target in (x for x in layout.targets if x.is_narrow):
            pooled[target.columns] = False
        if sparse.issparse(self._holdout.attributes):
            words[self._sources[pooled]] = True
        dense = np.flatnonzero(~pooled)
        averaged = dense[:MOST_AVERAGED]
        paths = find_paths(self._space, self._scope.excluded, self._home, averaged, holders[averaged])
        return Sources(
            paths, dense[holders[dense] @ self._home], np.flatnonzero(words), len(self._holdout.parts)
        )

    def _inputs(
        self, features: Features, sums: Sequence[np.ndarray], sources: Sources
    ) -> tuple[Inputs, Inputs]:
        """The examples' inputs with all their cells, and the sources of their columns."""
        space, holdout, rows = self._space, self._holdout, self._holdout.examples.rows
        cells = own_cells(holdout.attributes, holdout.examples.known, part=self._layout.part(sources.cells))
        context = features.context(sources.paths, sums)
        words = sparse_columns(self._raw.take(self._raw.attributes, rows), columns=sources.words)
        links = space.take(
            features.links(sources.paths, space.put(rows, np.ones((len(rows), 1), np.float32))), rows
        )
        links = compacted(kept_rows(links, ~features.nodes.cut[:, None]))[1]  # type: ignore[attr-defined]
        names = np.array([str(x) for x in self._graph.column_names], object)
        self._owners = np.arange(len(names))
        for field, columns in self._fields:
            names[field.columns] = (
                "other columns" if field.wide and len(sources.cells) < len(self._sources) else field.name
            )
            self._owners[field.columns] = columns[0]
        labels = Inputs(
            names[self._sources[sources.cells]].tolist(), context.sources, names[sources.words], None
        )
        return Inputs(cells, context.values, words, links), labels

    def _visible(self, inputs: Inputs, sources: Sources, trial: Trial, rows: np.ndarray) -> Inputs:
        """These examples' inputs, without the cells that they lost along with the target."""
        cells, context, words, links = inputs.rows(rows)
        cells = np.where(trial.visible.at(rows[:, None], sources.cells), cells, np.nan)
        words.data *= trial.visible.at(
            np.repeat(rows, np.diff(words.indptr)), self._owners[sources.words[words.indices]]
        )
        words.eliminate_zeros()
        return Inputs(cells, context, words, links)

    def _votes(self, features: Features, sources: Sources, target: Any) -> tuple[np.ndarray, list[Any], Any]:
        """Of a ranked target's examples: the positions of those in the first few folds, their votes, and all levels."""
        holdout, raw = self._holdout, self._raw
        rows = np.flatnonzero(holdout.examples.known[:, self._layout.groups[target.columns[0]]])
        levels = raw.map_on_host(sparse_columns, raw.attributes, columns=target.attributes)
        folds = holdout.example_folds[rows]
        last = max(np.searchsorted(np.cumsum(np.bincount(folds)), RANKED_ROWS), N_PARTS * holdout.clumped)
        tried = np.flatnonzero(folds <= last)[: 2 * RANKED_ROWS]
        some = Features(features.nodes.only(rows[tried]), self._layout, features.view)  # type: ignore[attr-defined]
        votes = some.votes(sources.paths, levels, len(target.attributes)) if len(tried) else []
        return tried, votes, raw.take(levels, holdout.examples.rows[rows])


def _highest_rate(known: Block, *, rates: Block) -> Block:
    return blocks.namespace(known).max(blocks.floats(known) * rates, axis=1, keepdims=True)


def _level(attributes: Any, *, columns: slice) -> np.ndarray:
    levels = sparse.csr_array(attributes[:, columns])
    return (levels @ np.arange(1, levels.shape[1] + 1) - 1).astype(np.int64)[:, None]


def _only_neighbour(edges: sparse.csr_array, index: np.ndarray) -> np.ndarray:
    found, single = np.full((edges.shape[0], 1), -1), np.diff(edges.indptr) == 1
    found[single, 0] = index[edges.indices[edges.indptr[:-1][single]]]
    return found
