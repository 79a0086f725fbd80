"""`read`: from files or a database to a graph, by way of named tables or of matrices."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
from scipy import sparse

from graphfill.errors import InputError, located
from graphfill.graph import Graph
from graphfill.graph.origin import Origin
from graphfill.ingest.assembly.finishing import Assembly
from graphfill.ingest.assembly.frames import matrix_tables, two_mode_types
from graphfill.ingest.assembly.sources import assemble_source
from graphfill.ingest.nodes.row_ids import first_id, row_ids
from graphfill.ingest.options import ReadOptions, TableOptions, check_options, flag_of, node_files
from graphfill.ingest.table import Table
from graphfill.io.files import existing, format_of
from graphfill.io.formats import MATRIX_READERS, Matrices, ReadRequest, read_matrices, read_tables
from graphfill.io.formats.database import database_name, is_database, read_database
from graphfill.io.formats.request import OtherTables, no_other_tables
from graphfill.utils.atomic import PathLike
from graphfill.utils.parameters import check_path
from graphfill.utils.wording import some

NodeFiles = Sequence[tuple[str | None, Path]]
"""The path of each node table, after its type if the user named one."""


def read(
    path: PathLike,
    nodes: PathLike | Mapping[str, PathLike] | Sequence[PathLike] | None = None,
    **options: Unpack[ReadOptions],
) -> Graph:
    """Read a graph from a file, a folder or a database, with optional node tables.

    Parameters
    ----------
    path : an edge list, a graph file, a matrix, one table of nodes, a folder or workbook of tables, a SQLite
        file or a postgresql:// URL. docs/reference/formats.md lists the formats.
    nodes : a node table, a dict of node tables by type, or a matrix with a row per node
    **options : see `ReadOptions`. Each is the command line's flag of the same name, but for `model`: a
        fitted estimator, whose encoding of the columns is used in place of a new one.

    Raises
    ------
    InputError
        If a file is unusable or ambiguous. The message names the option that settles it.
    """
    check_options(options, ReadOptions)
    check_path(path)
    files = node_files(nodes)
    feature_files = [file for _, file in files if format_of(file) in MATRIX_READERS]
    if not feature_files:
        graph = _read_graph(path, files, options)
    elif len(files) == 1:
        graph = _with_matrix(_read_graph(path, [], options | {"model": None}), feature_files[0], options)
    else:
        raise InputError(f"{feature_files[0]} is a matrix without ids, so it must be the only --nodes.")
    source = database_name(path) if is_database(path) else Path(path).expanduser().absolute().name
    graph.origin = replace(graph.origin, load=replace(graph.origin.load, source=source))
    return graph


def _read_graph(path: PathLike, files: NodeFiles, options: ReadOptions) -> Graph:
    matrices = None if is_database(path) else read_matrices(existing(path), options)
    if matrices is not None and not files and not _has_two_modes(matrices, options):
        _refuse_table_options(existing(path), options)
        return _matrix_graph(existing(path), matrices, options)
    parts = _assembly(path, matrices, files, options)
    # The text of the edges is no longer needed, and Arrow would keep its memory.
    pa.default_memory_pool().release_unused()
    return Graph.from_assembly(parts, options)


def _assembly(path: PathLike, matrices: Matrices | None, files: NodeFiles, options: ReadOptions) -> Assembly:
    if is_database(path):
        tables = read_database(path, options)
    elif matrices is not None:
        tables = _matrices_as_tables(matrices, existing(path), options)
    else:
        beside = cache(partial(_node_tables, files, options, no_other_tables))
        tables = read_tables(ReadRequest(existing(path), options, beside=beside, with_nodes=bool(files)))
    given = _node_tables(files, options, lambda: list(tables.values()))
    return assemble_source(tables, given, options)


def _node_tables(files: NodeFiles, options: ReadOptions, beside: OtherTables) -> list[Table]:
    given = []
    for node_type, path in files:
        if is_database(path):
            tables = read_database(path, {})
        else:
            tables = read_tables(ReadRequest(existing(path), options, role="nodes", beside=beside))
        table = _only_node_table(path, list(tables.values()))
        given.append(replace(table, node_type=node_type or table.node_type))
    return given


def _only_node_table(path: Path, tables: list[Table]) -> Table:
    found = [table for table in tables if table.role == "nodes"]
    found = found or [table for table in tables if table.role is None]
    if len(found) != 1:
        holds = f"{len(found)} of them" if found else "an edge list, which comes first, as GRAPH"
        raise InputError(f"--nodes takes one table of nodes, and {path} holds {holds}.")
    return found[0]


def _has_two_modes(matrices: Matrices, options: ReadOptions) -> bool:
    shape = matrices.adjacency.shape
    return len(shape) == 2 and (shape[0] != shape[1] or options.get("end_types") not in (None, "same"))


def _refuse_table_options(path: Path, options: ReadOptions) -> None:
    allowed = {"model", "end_types", *(["weight"] if options.get("weight") == "none" else [])}
    for name in TableOptions.__annotations__:
        if options.get(name) and name not in allowed:
            raise InputError(
                f"{path} holds matrices, so {flag_of(name)}, which is for tables, does not apply."
            )


def _matrices_as_tables(matrices: Matrices, path: Path, options: ReadOptions) -> dict[str, Table]:
    """The tables of a matrix that has two modes, or is to be joined with a node table."""
    if matrices.attributes is not None:
        raise InputError(f"{path} has attributes of its own, so it cannot take --nodes or have two modes.")
    matrix = matrices.adjacency
    first = 1 if format_of(path) == ".mtx" else 0
    ids = [first + np.arange(size) for size in matrix.shape]
    if _has_two_modes(matrices, options):
        return matrix_tables(matrix, str(path), ids, two_mode_types(options))
    if matrices.ids is not None:
        ids = [np.asarray(matrices.ids)] * matrix.ndim
    return matrix_tables(matrix != 0 if options.get("weight") == "none" else matrix, str(path), ids, None)


def _matrix_graph(path: Path, matrices: Matrices, options: ReadOptions) -> Graph:
    """A graph from a file's matrices."""
    adjacency = matrices.adjacency
    signed_weights = None
    if adjacency.ndim == 2 and adjacency.dtype.kind in "biuf":
        weights = sparse.csr_array(adjacency) if options.get("weight") == "none" else None
        if weights is None and adjacency.size and adjacency.min() < 0:
            raise InputError(
                f"{path}: The adjacency has negative weights. Pass --weight none to use the edges alone."
            )
        if weights is not None:
            adjacency = weights != 0
            signed_weights = weights if (weights.data < 0).any() else None
    observed = _observed(matrices, options.get("zero_rows"), keeps_own_mask=format_of(path) == ".npz")
    with located(str(path)):
        graph = Graph(
            adjacency, matrices.attributes, observed, ids=matrices.ids, column_names=matrices.column_names
        )
    if signed_weights is not None:
        graph.edge_values["edges"]["weight"] = signed_weights[graph.relations["edges"].nonzero()].astype(
            np.float32
        )
    if np.shape(matrices.labels) == (graph.n_nodes,):
        graph.labels = matrices.labels
    return graph


def _observed(matrices: Matrices, zero_rows: str | None, keeps_own_mask: bool) -> Any:
    """The file's mask, with the rows that are all zero read as `zero_rows` says."""
    attributes = matrices.attributes
    observed = matrices.observed
    if attributes is None or zero_rows is None or attributes.dtype.kind not in "biuf":
        return observed
    n_rows = attributes.shape[0]
    if zero_rows == "known":
        return observed if observed is not None and keeps_own_mask else np.ones(n_rows, bool)
    has_values = np.asarray((attributes != 0).reshape(n_rows, -1).sum(axis=1)).ravel() > 0
    if observed is None:
        return has_values
    return observed.astype(bool).reshape(n_rows, -1) & has_values[:, None]


def _with_matrix(graph: Graph, path: Path, options: ReadOptions) -> Graph:
    """`graph` with a matrix as its attributes. Row i belongs to the node numbered i, from 0 or from 1."""
    if graph.n_columns:
        raise InputError(f"The graph has attributes of its own, so it cannot take {path} too.")
    if not graph.ids.is_unique:
        raise InputError(
            f"The rows of {path} may belong to any of the node types {some(graph.type_names)}. Give a table "
            "with ids, as in --nodes TYPE=FILE, or pass --end-types same if the types are one."
        )
    attributes = MATRIX_READERS[format_of(path)](existing(path)).adjacency
    n_rows = attributes.shape[0] if attributes.ndim else 0
    numbers = row_ids(pa.array(graph.ids.astype(str), pa.string()), n_rows)
    first = first_id(numbers, n_rows, str(path), options)
    rows = np.asarray(numbers) - first

    def renumbered(matrix: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((values, tuple(rows[x] for x in matrix.tocoo().coords)), (n_rows, n_rows))

    adjacency = renumbered(graph.adjacency, graph.adjacency.data)
    matrices = Matrices(adjacency=adjacency, attributes=attributes, ids=range(first, first + n_rows))
    result = _matrix_graph(path, matrices, options | {"weight": None})
    result.relations = {}
    result.edge_values = {}
    for name, matrix in graph.relations.items():
        undirected = matrix is graph.adjacency
        result.relations[name] = result.adjacency if undirected else renumbered(matrix, matrix.data)
        result.edge_values[name] = {x: renumbered(matrix, y).data for x, y in graph.edge_values[name].items()}
    result.was_directed = graph.was_directed
    result.declares_direction = graph.declares_direction
    result.origin = Origin(load=graph.origin.load)
    return result
