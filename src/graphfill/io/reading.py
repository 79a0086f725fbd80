"""`read`: from files or a database to a graph, by way of named tables or of matrices."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
from scipy import sparse

from graphfill.errors import InputError
from graphfill.graph import Graph
from graphfill.graph.origin import Origin
from graphfill.ingest.assembly.frames import matrix_tables, two_mode_types
from graphfill.ingest.assembly.sources import assemble_source
from graphfill.ingest.nodes.row_ids import first_id, row_ids
from graphfill.ingest.options import ReadOptions, TableOptions, check_options, flag_of, node_files
from graphfill.ingest.table import Table
from graphfill.io.files import existing, format_of
from graphfill.io.formats import MATRICES, Matrices, read_matrices, read_tables
from graphfill.utils.atomic import PathLike
from graphfill.utils.parameters import check_path
from graphfill.utils.wording import some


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
    if features := [file for _, file in files if format_of(file) in MATRICES]:
        if len(files) > 1:
            raise InputError(f"{features[0]} is a matrix without ids, so it must be the only --nodes.")
        return _with_matrix(read(path, **options | {"model": None}), features[0], options)
    tables: dict[str, Table] | None
    if (matrices := read_matrices(path, options)) is None:
        beside = (_node_table(*file, (), options) for file in files)
        tables = read_tables(path, {**options, "nodes": bool(files)}, "graph", beside)
    elif (tables := _matrices_as_tables(matrices, str(path), bool(files), options)) is None:
        return _matrix_graph(path, options, **matrices._asdict())
    given = [_node_table(*file, tables.values(), options) for file in files]
    return Graph.from_assembly(assemble_source(tables, given, options), options)


def _node_table(node_type: str | None, path: Path, beside: Iterable[Table], options: ReadOptions) -> Table:
    tables = read_tables(path, options, "nodes", beside)
    if len(found := [table for table in tables.values() if table.role != "edges"]) != 1:
        holds = f"{len(found)} of them" if found else "an edge list, which comes first, as GRAPH"
        raise InputError(f"--nodes takes one table of nodes, and {path} holds {holds}.")
    found[0].node_type = node_type or found[0].node_type
    return found[0]


def _matrices_as_tables(
    matrices: Matrices, name: str, with_nodes: bool, options: ReadOptions
) -> dict[str, Table] | None:
    """The tables of a matrix that has two modes or is to be joined with a node table; else None."""
    shape, ids = matrices.adjacency.shape, matrices.ids
    two_mode = len(shape) == 2 and (shape[0] != shape[1] or options.get("end_types") not in (None, "same"))
    unweighted = options.get("weight") == "none"
    if not with_nodes and not two_mode:
        spared = {"model", "end_types", "weight"} if unweighted else {"model", "end_types"}
        if misplaced := [x for x in TableOptions.__annotations__ if options.get(x) and x not in spared]:
            raise InputError(
                f"{name} holds matrices, so {flag_of(misplaced[0])}, which is for tables, does not apply."
            )
        return None
    if matrices.attributes is not None:
        raise InputError(f"{name} has attributes of its own, so it cannot take --nodes or have two modes.")
    first = int(format_of(Path(name)) == ".mtx")
    ids = [first + np.arange(size) if ids is None or two_mode else np.asarray(ids) for size in shape]
    matrix = matrices.adjacency != 0 if unweighted and not two_mode else matrices.adjacency
    return matrix_tables(matrix, name, ids, two_mode_types(options) if two_mode else None)


def _matrix_graph(
    path: PathLike,
    options: ReadOptions,
    adjacency: Any,
    attributes: Any,
    observed: Any = None,
    labels: Any = None,
    **names: Any,
) -> Graph:
    """A graph from a file's matrices, with all-zero rows read as `zero_rows` says."""
    zero_rows, weights = options.get("zero_rows"), None
    if attributes is not None and zero_rows is not None and attributes.dtype.kind in "biuf":
        n_rows = attributes.shape[0]
        rows = np.asarray((attributes != 0).reshape(n_rows, -1).sum(axis=1)).ravel() > 0
        if zero_rows == "missing":
            observed = rows if observed is None else observed.astype(bool).reshape(n_rows, -1) & rows[:, None]
        elif observed is None or format_of(Path(path)) != ".npz":
            observed = np.ones(n_rows, bool)
    if options.get("weight") == "none" and adjacency.ndim == 2 and adjacency.dtype.kind in "biuf":
        weights = sparse.csr_array(adjacency)
        adjacency = weights != 0
    try:
        graph = Graph(adjacency, attributes, observed, **names)
    except InputError as error:
        signed = "negative weights" in str(error)
        remedy = " Pass --weight none to use the edges without weights." if signed else ""
        raise InputError(f"{path}: {error}{remedy}") from None
    if weights is not None and (weights.data < 0).any():
        graph.edge_values["edges"]["weight"] = weights[graph.relations["edges"].nonzero()].astype(np.float32)
    graph.labels = labels if np.shape(labels) == (graph.n_nodes,) else None
    return graph


def _with_matrix(graph: Graph, path: Path, options: ReadOptions) -> Graph:
    """`graph` with a matrix as its attributes. Row i belongs to the node numbered i, from 0 or from 1."""
    if graph.n_columns:
        raise InputError(f"The graph has attributes of its own, so it cannot take {path} too.")
    if not graph.ids.is_unique:
        raise InputError(
            f"The rows of {path} may belong to any of the node types {some(graph.type_names)}. Give a table "
            "with ids, as in --nodes TYPE=FILE, or pass --end-types same if the types are one."
        )
    attributes = MATRICES[format_of(path)](existing(path)).adjacency
    n_rows = attributes.shape[0] if attributes.ndim else 0
    numbers = row_ids(pa.array(graph.ids.astype(str), pa.string()), n_rows)
    first = first_id(numbers, n_rows, str(path), options)
    rows = np.asarray(numbers) - first

    def renumbered(matrix: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((values, tuple(rows[x] for x in matrix.tocoo().coords)), (n_rows, n_rows))

    adjacency = renumbered(graph.adjacency, graph.adjacency.data)
    result = _matrix_graph(
        path, options | {"weight": None}, adjacency, attributes, ids=range(first, first + n_rows)
    )
    result.relations, result.edge_values = {}, {}
    for name, matrix in graph.relations.items():
        undirected = matrix is graph.adjacency
        result.relations[name] = result.adjacency if undirected else renumbered(matrix, matrix.data)
        result.edge_values[name] = {x: renumbered(matrix, y).data for x, y in graph.edge_values[name].items()}
    result.was_directed, result.declares_direction = graph.was_directed, graph.declares_direction
    result.origin = Origin(load=graph.origin.load)
    return result
