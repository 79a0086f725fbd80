"""Encode partitioned node tables as one machine does, by giving its rules a few whole columns at a time."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from graphfill.columns import Encoding, Field
from graphfill.graph.partitioned.node_tables import Headers, NodeRange, NodeTables
from graphfill.ingest import encoding as rules
from graphfill.ingest.node_table import NodeTable
from graphfill.ingest.nodes.type_column import NODE_TYPE, find_types
from graphfill.ingest.options import listed
from graphfill.matrices import Matrix

if TYPE_CHECKING:
    from distributed import Future

ReadColumns = Callable[[Collection[str]], NodeTable]


class _RunMask(NamedTuple):
    """Cell (i, j) of a run of rows is known if ``known[i, groups[j]]``."""

    known: np.ndarray
    groups: np.ndarray


def infer_encoding(tables: NodeTables, options: Mapping[str, Any], links: sparse.coo_array) -> Encoding:
    """`links` are some edges, of shape (n_nodes, n_nodes), which help to tell codes from quantities."""
    header = tables.headers.empty
    names = [name for name in header.cells.column_names if name != header.id_column]
    told = [name for wanted in options.get("kinds") or () for name in header.find(wanted, "--kind")]
    batches = tables.batches(names)
    wide = {}
    if len(batches) > 1:
        # A wide block shows only across columns. The sample must not refuse what all rows would settle.
        lenient = {**options, "date_order": "dmy", "ignore": [*listed(options.get("ignore")), *told]}
        sampled, _ = rules.infer_encoding(tables.sample, lenient)
        wide = {field.name: field for field in sampled.fields if field.wide}
    parts = tables.over_batches(partial(_infer, options=options, links=links, told=told, wide=wide), batches)
    fields = {field.name: field for part in parts for field in part.fields}
    carried = {name: reason for part in parts for name, reason in part.carried.items()}
    return Encoding([fields[name] for name in names if name in fields], carried)


def _infer(
    read: ReadColumns,
    names: list[str],
    *,
    options: Mapping[str, Any],
    links: sparse.coo_array,
    told: list[str],
    wide: Mapping[str, Field],
) -> Encoding:
    """The encoding of one batch of columns. `told` are all that --kind names, and `wide` those of a block."""
    narrow = [name for name in names if name not in wide]
    table = read(narrow)
    ignored = [*listed(options.get("ignore")), *(name for name in told if name not in names)]
    adjacency = links.tocsr() if len(table.cells) == links.shape[0] else None
    encoding, _ = rules.infer_encoding(table, {**options, "ignore": ignored}, adjacency)
    fields = list(encoding.fields)
    block = [name for name in names if name in wide]
    if block:
        table = read(block)
        fields += rules.refitted(
            Encoding([wide[name] for name in block], {}), table, table.columns(block)
        ).fields
    for column in (name for name, reason in table.bookkeeping.items() if reason == NODE_TYPE):
        cells = read([column, *names]).cells.select(list(dict.fromkeys([column, *names])))
        found = find_types(cells, (), table.name, {"type_column": column})
        applies = found.applies if found else {}
        fields = [replace(field, node_types=applies.get(field.name, [])) for field in fields]
    own = {*narrow, table.id_column}
    return Encoding(fields, {name: reason for name, reason in encoding.carried.items() if name in own})


def adapt_encoding(
    tables: NodeTables, options: Mapping[str, Any], fitted: Encoding
) -> tuple[Encoding, list[str]]:
    """A model's encoding in these tables' spelling, and notes on them."""
    header = tables.headers.empty
    *_, notes = rules.adapt_encoding(header, options, fitted)
    fields = {
        str(header.own_name(field.name)): field for field in fitted.fields if header.own_name(field.name)
    }
    found = tables.over_batches(partial(_adapt, options, fields), tables.batches(list(fields)))
    adapted = {field.name: field for own, _ in found for field in own}
    encoding = Encoding([adapted.get(x.name, x) for x in fitted.fields], fitted.carried, fitted.rules)
    return encoding, notes + [note for _, own in found for note in own]


def _adapt(
    options: Mapping[str, Any], fields: Mapping[str, Field], read: ReadColumns, names: list[str]
) -> tuple[tuple[Field, ...], list[str]]:
    encoding, _, notes = rules.adapt_encoding(
        read(names), options, Encoding(map(fields.__getitem__, names), {})
    )
    return encoding.fields, notes


def encode(tables: NodeTables, encoding: Encoding) -> "tuple[dict[str, list[Future]], np.ndarray]":
    """Each partition's `attributes` and `known`, and the groups of columns that share a mask in all."""
    workers = tables.workers
    sizes = np.diff(tables.bounds).tolist()
    encoded = workers.map(partial(_encode, tables.headers, encoding), tables.pieces, sizes)
    attributes, masks = (workers.map(itemgetter(item), encoded) for item in range(2))
    del encoded
    # Two columns share a mask if they do in every run of rows.
    groups_by_run = np.concatenate(workers.gather(lambda runs: [run.groups for run in runs], masks))
    groups, _ = pd.Index([column.tobytes() for column in groups_by_run.T]).factorize()
    _, leaders = np.unique(groups, return_index=True)
    known = workers.map(partial(_known, leaders), masks)
    workers.finish([*attributes, *known])
    return {"attributes": attributes, "known": known}, groups


def _encode(
    headers: Headers, encoding: Encoding, pieces: list[NodeRange], n_rows: int
) -> tuple[Matrix, list[_RunMask]]:
    names = [field.name for field in encoding.fields]
    dense = None
    blocks = []
    masks = []
    start = 0
    for run in headers.runs(pieces, list(filter(None, map(headers.empty.own_name, names)))):
        table = headers.join([run])
        attributes, known, groups = encoding.encode(table.columns(names), len(table.cells))
        masks.append(_RunMask(known, groups))
        if sparse.issparse(attributes):
            blocks.append(attributes)
            continue
        dense = np.empty((n_rows, encoding.n_columns), attributes.dtype) if dense is None else dense
        dense[start : start + len(known)] = attributes
        start += len(known)
    return sparse.vstack(blocks, format="csr") if dense is None else dense, masks


def _known(leaders: np.ndarray, masks: list[_RunMask]) -> np.ndarray:
    """`leaders` are a column of each group."""
    return np.concatenate([known[:, groups[leaders]] if len(leaders) else known for known, groups in masks])
