"""Encode partitioned node tables as one machine does, by giving its rules a few whole columns at a time."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from graphfill.columns import Encoding, Field
from graphfill.graph.partitioned.node_tables import Headers, NodeTables, Piece
from graphfill.ingest import encoding as rules
from graphfill.ingest.node_table import NodeTable
from graphfill.ingest.nodes.type_column import NODE_TYPE, find_types
from graphfill.ingest.options import listed
from graphfill.matrices import Matrix

if TYPE_CHECKING:
    from distributed import Future

Read = Callable[[Collection[str]], NodeTable]
Mask = tuple[np.ndarray, np.ndarray]


def infer_encoding(tables: NodeTables, options: Mapping[str, Any], links: sparse.coo_array) -> Encoding:
    """`links` are some edges, of shape (n_nodes, n_nodes), which help to tell codes from quantities."""
    header = tables.headers.empty
    names = [name for name in header.cells.column_names if name != header.id_column]
    told = [name for wanted in options.get("kinds") or () for name in header.find(wanted, "--kind")]
    batches, wide = tables.batches(names), {}
    if len(batches) > 1:
        # A wide block shows only across columns. The sample must not refuse what all rows would settle.
        lenient = {**options, "date_order": "dmy", "ignore": [*listed(options.get("ignore")), *told]}
        wide = {x.name: x for x in rules.infer_encoding(tables.sample, lenient)[0].fields if x.wide}
    found = tables.over_batches(partial(_infer, options, links, told, wide), batches)
    fields = {field.name: field for own, _ in found for field in own}
    carried = {name: reason for _, own in found for name, reason in own.items()}
    return Encoding([fields[name] for name in names if name in fields], carried)


def _infer(
    options: Mapping[str, Any],
    links: sparse.coo_array,
    told: list[str],
    wide: Mapping[str, Field],
    read: Read,
    names: list[str],
) -> tuple[list[Field], dict[str, str]]:
    table, own = read([name for name in names if name not in wide]), set(names)
    ignored = [*listed(options.get("ignore")), *(name for name in told if name not in own)]
    adjacency = links.tocsr() if len(table.cells) == links.shape[0] else None
    encoding = rules.infer_encoding(table, {**options, "ignore": ignored}, adjacency)[0]
    fields = list(encoding.fields)
    if block := [name for name in names if name in wide]:
        table = read(block)
        fields += rules.refitted(
            Encoding(map(wide.__getitem__, block), {}), table, table.columns(block)
        ).fields
    for column in (name for name, reason in table.bookkeeping.items() if reason == NODE_TYPE):
        cells = read([column, *names]).cells.select(list(dict.fromkeys([column, *names])))
        found = find_types(cells, (), table.name, {"type_column": column})
        for field in fields:
            field.node_types = found[3].get(field.name, []) if found else []
    kept = (own - wide.keys()) | {table.id_column}
    return fields, {name: reason for name, reason in encoding.carried.items() if name in kept}


def adapt_encoding(
    tables: NodeTables, options: Mapping[str, Any], fitted: Encoding
) -> tuple[Encoding, list[str]]:
    """A model's encoding in these tables' spelling, and notes on them."""
    header = tables.headers.empty
    notes = rules.adapt_encoding(header, options, fitted)[2]
    fields = {own: field for field in fitted.fields if (own := header.own_name(field.name))}
    found = tables.over_batches(partial(_adapt, options, fields), tables.batches(list(fields)))
    adapted = {field.name: field for own, _ in found for field in own}
    encoding = Encoding([adapted.get(x.name, x) for x in fitted.fields], fitted.carried, fitted.rules)
    return encoding, notes + [note for _, own in found for note in own]


def _adapt(
    options: Mapping[str, Any], fields: Mapping[str, Field], read: Read, names: list[str]
) -> tuple[tuple[Field, ...], list[str]]:
    encoding, _, notes = rules.adapt_encoding(
        read(names), options, Encoding(map(fields.__getitem__, names), {})
    )
    return encoding.fields, notes


def encode(tables: NodeTables, encoding: Encoding) -> "tuple[dict[str, list[Future]], np.ndarray]":
    """Each partition's `attributes` and `known`, and the groups of columns that share a mask in all."""
    workers, sizes = tables.workers, np.diff(tables.bounds).tolist()
    encoded = workers.map(partial(_encode, tables.headers, encoding), tables.pieces, sizes)
    attributes, masks = (workers.map(itemgetter(item), encoded) for item in range(2))
    del encoded
    local = np.concatenate(workers.gather(lambda runs: [groups for _, groups in runs], masks))
    groups = pd.Index(list(map(bytes, local.T.copy()))).factorize()[0]
    known = workers.map(partial(_known, np.unique(groups, return_index=True)[1]), masks)
    workers.finish([*attributes, *known])
    return {"attributes": attributes, "known": known}, groups


def _encode(
    headers: Headers, encoding: Encoding, pieces: list[Piece], n_rows: int
) -> tuple[Matrix, list[Mask]]:
    names = [field.name for field in encoding.fields]
    dense, blocks, masks, start = None, [], [], 0
    for run in headers.runs(pieces, [own for name in names if (own := headers.empty.own_name(name))]):
        table = headers.join([run])
        attributes, known, groups = encoding.encode(table.columns(names), len(table.cells))
        masks.append((known, groups))
        if sparse.issparse(attributes):
            blocks.append(attributes)
            continue
        dense = np.empty((n_rows, encoding.n_columns), attributes.dtype) if dense is None else dense
        dense[start : start + len(known)] = attributes
        start += len(known)
    return sparse.vstack(blocks, format="csr") if dense is None else dense, masks


def _known(leaders: np.ndarray, masks: list[Mask]) -> np.ndarray:
    """`leaders` are a column of each group."""
    return np.concatenate([known[:, groups[leaders]] if len(leaders) else known for known, groups in masks])
