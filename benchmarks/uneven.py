"""Graphs of many small groups of unequal size, with a matrix or with a table."""

import numpy as np
import pandas as pd
from scipy import sparse

import graphfill as gf

SMALLEST = 20
LARGEST = 250
EDGES_PER_NODE = 8
INSIDE = 0.7
N_COLUMNS = 32
SIGNAL = 0.7


def uneven_edges(n_nodes: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The ends, of shape (2, n_edges), and each node's group. The nodes are shuffled.

    Group sizes are log-uniform. Ends are drawn by node weights of 1 + Pareto(2), cut off at 8.
    """
    sizes = np.exp(rng.uniform(np.log(SMALLEST), np.log(LARGEST), n_nodes // SMALLEST + 1)).astype(int)
    bounds = np.unique(np.minimum(np.cumsum([0, *sizes]), n_nodes))
    group = np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds))
    mass = np.concatenate([[0], np.cumsum(np.minimum(1 + rng.pareto(2, n_nodes), 8))])
    position = rng.permutation(n_nodes).astype(np.int32)

    def draw(count: int) -> np.ndarray:
        """Nodes by weight, in ascending order."""
        return np.repeat(np.arange(n_nodes, dtype=np.int32), rng.multinomial(count, np.diff(mass) / mass[-1]))

    sources = draw(EDGES_PER_NODE * n_nodes)
    targets = rng.permutation(draw(len(sources)))
    for part in np.array_split(np.flatnonzero(rng.random(len(sources)) < INSIDE), 1 + n_nodes // 2**18):
        own = group[sources[part]]
        points = rng.uniform(mass[bounds[own]], mass[bounds[own + 1]])
        targets[part] = np.searchsorted(mass, points, side="right") - 1
    labels = np.empty(n_nodes, np.int32)
    labels[position] = group
    return position[np.stack([sources, targets])], labels


def _columns(labels: np.ndarray, n_columns: int, rng: np.random.Generator) -> np.ndarray:
    values = rng.standard_normal((len(labels), n_columns), np.float32)
    values += SIGNAL * rng.standard_normal((labels.max() + 1, n_columns), np.float32)[labels]
    return values


def uneven_graph(n_nodes: int, seed: int = 0) -> tuple[gf.Graph, np.ndarray]:
    """The graph, whose columns are unit noise around a centre for each group, and each node's group."""
    rng = np.random.default_rng(seed)
    ends, labels = uneven_edges(n_nodes, rng)
    edges = sparse.csr_array((np.ones(ends.shape[1], bool), tuple(ends)), (n_nodes, n_nodes))
    return gf.Graph(edges + edges.T, _columns(labels, N_COLUMNS, rng)), labels


def wide_tables(n_nodes: int, n_columns: int, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Edges and a full table of numbers, which are noisy mixtures of eight hidden columns."""
    rng = np.random.default_rng(seed)
    (sources, targets), labels = uneven_edges(n_nodes, rng)
    values = _columns(labels, 8, rng) @ rng.standard_normal((8, n_columns))
    values += rng.standard_normal(values.shape)
    nodes = pd.DataFrame(values.round(3)).add_prefix("x").reset_index(names="id")
    return pd.DataFrame({"source": sources, "target": targets}), nodes


def mixed_tables(n_nodes: int, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Edges and a full customer table with string ids."""
    rng = np.random.default_rng(seed)
    ends, labels = uneven_edges(n_nodes, rng)
    ids = pd.array(np.char.mod("u%08x", np.arange(n_nodes) * 2654435761 % 2**32), "string[pyarrow]")
    x = _columns(labels, 5, rng).astype(float)

    def category(prefix: str, n_levels: int, loyalty: float) -> np.ndarray:
        """A node has its group's usual level with the chance `loyalty`, and otherwise any."""
        usual = rng.integers(n_levels, size=labels.max() + 1)
        codes = np.where(rng.random(n_nodes) < loyalty, usual[labels], rng.integers(n_levels, size=n_nodes))
        letters = [
            "".join(chr(97 + code // 26**place % 26) for place in range(3)) for code in range(n_levels)
        ]
        return np.char.add(prefix, letters).astype(object)[codes]

    nodes = {
        "id": ids,
        "age": np.clip(45 + 11 * x[:, 0], 18, 95).round().astype(int),
        "spend": np.exp(4 + x[:, 1] + 0.3 * x[:, 0]).round(2),
        "score": x[:, 2].round(3),
        "active": np.where(x[:, 3] > 0, "yes", "no"),
        "joined": (np.datetime64("2018-01-01") + (400 * x[:, 4]).astype(int)).astype(str),
        "plan": category("plan-", 5, 0.6),
        "region": category("region-", 50, 0.8),
    }
    order = rng.permutation(ends.shape[1])
    edges = pd.DataFrame({"source": ids[ends[0, order]], "target": ids[ends[1, order]]})
    return edges, pd.DataFrame(nodes)
