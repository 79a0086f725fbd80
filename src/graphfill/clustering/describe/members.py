"""A cluster's typical members, and what the user's table calls a node."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from graphfill.clustering.describe.contrasts import best_of_each
from graphfill.clustering.search.mixture import cluster_means
from graphfill.columns import Encoding
from graphfill.columns.cells import Cells
from graphfill.ingest.encoding import IGNORED

N_MEMBERS = 5
CAPTION_WORDS = ("title", "name", "label")
GIVEN_NAME = ({"first", "name"}, {"firstname"})
FAMILY_NAME = ({"last", "name"}, {"lastname"}, {"surname"})


def typical_members(
    labels: np.ndarray, points: np.ndarray | None, has_attributes: np.ndarray, degrees: np.ndarray
) -> np.ndarray:
    """The positions of each cluster's typical members, by cluster and best first.

    They are the best connected of the nodes that have attributes and are nearer than most to the cluster's
    centre among `points`, of shape (n, n_dimensions). The other arrays have the shape (n,).
    """
    scores = np.where(has_attributes, 2.0, 0.0) + degrees / (1 + degrees.max(initial=0))
    if points is not None and len(labels):
        n_clusters = labels.max() + 1
        offsets = np.take(cluster_means(points, labels, n_clusters), labels, axis=0)
        offsets -= points
        distances = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        usual = cluster_means(distances[:, None], labels, n_clusters)[labels, 0]
        scores[distances <= 1.001 * usual] += 1
    return best_of_each(labels, scores, N_MEMBERS)


def node_names(graph: Any, rows: np.ndarray) -> list[str]:
    """What the table calls these nodes of one type, or "": a title, a name or label, or first and last name.

    One column names them all, or a film with no title would get its director's name.
    """
    for choice in _name_columns(graph.encoding) if graph.encoding is not None and len(rows) else ():
        parts = zip(*map(_texts, graph.cells(choice, rows).columns), strict=True)
        names = [" ".join(filter(None, part)) for part in parts]
        if any(names):
            return names
    return [""] * len(rows)


def key_names(graph: Any) -> dict[str, dict[str, str]]:
    """For each foreign key's column, the name of the row that each of its levels points to, if it has one."""
    found = {}
    for field in () if graph.encoding is None else graph.encoding.fields:
        if field.relation is not None and field.levels:
            holders, levels = graph.attributes[:, field.columns].nonzero()
            levels, firsts = np.unique(levels, return_index=True)
            links = graph.relations[field.relation][holders[firsts]]
            linked = np.diff(links.indptr) > 0
            names = node_names(graph, links.indices[links.indptr[:-1][linked]])
            pairs = zip(levels[linked], names, strict=True)
            found[field.name] = {field.levels[level]: name for level, name in pairs if name}
    return found


def _name_columns(encoding: Encoding) -> list[list[str]]:
    """The columns that may name a node, alone or in a pair, the likeliest first. Ignored ones never do."""
    free = [name for name, reason in encoding.carried.items() if reason not in (IGNORED, "the id")]
    free += [field.name for field in encoding.fields if field.kind == "text"]
    words = {x: _words(x) for x in [*free, *(x.name for x in encoding.fields if x.kind == "category")]}
    free += [name for name in words if words[name] == ["name"]]
    given = [name for name in words if set(words[name]) in GIVEN_NAME]
    family = [name for name in words if set(words[name]) in FAMILY_NAME]
    singles = [name for word in CAPTION_WORDS for name in free if words[name] == [word]]
    singles += [name for word in CAPTION_WORDS for name in free if words[name][-1:] == [word]]
    singles += [name for word in CAPTION_WORDS for name in free if words[name][:1] == [word]]
    return [*map(list, zip(given, family, strict=False)), *([name] for name in dict.fromkeys(singles))]


def _words(column: str) -> list[str]:
    """
    >>> _words("People.nameFirst"), _words("movie_title")
    (['name', 'first'], ['movie', 'title'])
    """
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.rpartition(".")[2]).lower())


def _texts(column: pa.ChunkedArray) -> list[str | None]:
    cells = Cells.of(column)
    return list(cells.spread(np.array(cells.texts.to_pylist(), object), None))
