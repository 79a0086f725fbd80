"""The attributes that set each cluster apart, in the user's names and units."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from graphfill.clustering.describe import contrasts
from graphfill.clustering.describe.contrasts import Contrasts, best_of_each
from graphfill.clustering.describe.naming import Attribute
from graphfill.columns import Encoding, Field
from graphfill.compute.blocks import dense
from graphfill.matrices import Values

MOST_COLUMNS = 5
MOST_LEVELS_BY_KIND = {"category": 3, "key": 3, "item": 3, "word": 5, "present": 6}
LEAST_DIFFERENCE = 0.03
FEWEST_KNOWN = 10
"""A column describes a cluster only if it is known for so many of the members, or for half of them."""
BAG_FROM = 20
"""So many columns of a matrix that are mostly zero, or only 0 and 1, are a bag of words."""
RANKED_CELLS = 2**21
FEWEST_RANKED = 16
"""Past twice this many numbers, only the columns whose clusters' means differ most are ranked."""
YES_AND_NO = {"true": "false", "yes": "no", "y": "n", "t": "f", "1": "0", "1.0": "0.0"}


class ProfiledColumns:
    """Some nodes' encoded attributes, with what each encoded column means.

    Attributes
    ----------
    keys : dict
        As `key_names` gives them.
    kinds : array of shape (n_columns,)
        As in `cluster_profiles`, or "" for a column that describes nothing, such as the no of a yes/no.
    owners : integer array of shape (n_columns,)
        Encoded columns that compete for one place in a profile share a number.
    """

    def __init__(
        self,
        values: Values,
        names: Any,
        encoding: Encoding | None,
        keys: dict[str, dict[str, str]],
        *,
        ignored: bool = False,
    ) -> None:
        self.values = values
        self.names = names
        self.keys = keys
        self.ignored = ignored
        self.fields = () if encoding is None else encoding.fields
        self.kinds = np.full(len(names), "number", object)
        self.owners = np.arange(len(names))
        wide = np.full(len(names), encoding is None)
        for number, field in enumerate(self.fields):
            self.kinds[field.columns] = _kinds(field)
            self.owners[field.columns] = number
            wide[field.columns] = field.wide
        self._field_numbers = self.owners.copy()
        if wide.any():
            self._find_bag_of_words(wide)

    def _find_bag_of_words(self, wide: np.ndarray) -> None:
        attributes, known, groups = self.values
        nonzero = (attributes != 0).sum(axis=0)
        flags = wide & (nonzero == (attributes == 1).sum(axis=0))
        are_counts = (nonzero == (attributes > 0).sum(axis=0)) & (2 * nonzero < known.sum(axis=0)[groups])
        bag = flags | (wide & are_counts)
        if bag.sum() >= BAG_FROM:
            self.kinds[bag] = "present"
            self.owners[bag] = self.owners[bag][0]
        else:
            self.kinds[flags] = "flag"

    def distinguishing(
        self, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> list[list[Attribute]]:
        """Each cluster's attributes, the most telling first.

        `rows` picks the nodes to compare and `labels` gives their clusters. `weights` has the shape
        (n_clusters,): the number of nodes for which a picked member stands.
        """
        attributes, known, groups = self.values
        sizes = np.bincount(labels, minlength=len(weights)) * weights
        described = known[rows].any(axis=1)
        labels = labels[described]
        values = Values(attributes[rows[described]], known[rows[described]], groups)
        found = contrasts.joined(list(self._contrasts(values, labels, weights)))
        n_known = (contrasts.membership(labels, len(weights)) @ values.known) * weights[:, None]
        enough = np.minimum(FEWEST_KNOWN, sizes / 2)
        is_known = n_known[found.cluster, groups[found.column]] >= enough[found.cluster]
        found = self._best(found.take(is_known & (np.abs(found.somers_d) >= LEAST_DIFFERENCE)))

        meanings = {column: self._meaning(column) for column in np.unique(found.column).tolist()}
        listed: list[list[Attribute]] = [[] for _ in weights]
        for entry in found.entries():
            kind = meanings[entry.column]["kind"]
            figures = [entry.inside, entry.outside, entry.lower, entry.upper]
            if kind == "date":
                figures = _spell_dates(self._field(entry.column), figures)
            inside, outside, *quartiles = figures
            listed[entry.cluster].append(
                {
                    **meanings[entry.column],
                    "inside": inside,
                    "outside": outside,
                    "quartiles": quartiles if kind in ("number", "date") else None,
                    "effect": entry.effect,
                    "strength": abs(entry.somers_d),
                }
            )
        return listed

    def _contrasts(self, values: Values, labels: np.ndarray, weights: np.ndarray) -> Iterator[Contrasts]:
        attributes, known, groups = values
        threshold = contrasts.least_evidence(len(self.names))
        scalar = np.isin(self.kinds, ("number", "date"))
        ranked = _worth_ranking(
            values, np.flatnonzero(scalar & np.asarray(known.any(axis=0))[groups]), labels
        )
        numbers = dense(attributes[:, ranked].T)
        for column, own in zip(ranked, numbers, strict=True):
            rows = known[:, groups[column]]
            decoded = self._field(column).decode(own[rows, None]) if self.fields else own[rows]
            yield contrasts.rank_contrasts(decoded.astype(float), labels[rows], weights, column, threshold)
        columns = np.flatnonzero(~scalar & (self.kinds != ""))
        if len(columns):
            present = Values(sparse.csr_array(attributes[:, columns] != 0), known, groups[columns])
            found = contrasts.share_contrasts(
                present, self.kinds[columns] == "flag", labels, weights, threshold
            )
            yield found._replace(column=columns[found.column])

    def _best(self, found: Contrasts) -> Contrasts:
        """Each cluster's best columns, with the best levels of each. Telling words always get a place."""
        most = np.array([MOST_LEVELS_BY_KIND.get(kind, 1) for kind in self.kinds], int)[found.column]
        pairs = found.cluster * len(self.names) + self.owners[found.column]
        kept = best_of_each(pairs, np.abs(found.somers_d), most)
        found = found.take(kept)
        _, firsts, pairs = np.unique(pairs[kept], return_index=True, return_inverse=True)
        strengths = np.abs(found.somers_d[firsts])
        scores = np.where((self.kinds == "word")[found.column[firsts]], 1 + strengths, strengths)
        chosen = best_of_each(found.cluster[firsts], scores, MOST_COLUMNS)
        return found.take(np.isin(pairs, chosen))

    def _field(self, column: int) -> Field:
        return self.fields[self._field_numbers[column]]

    def _meaning(self, column: int) -> Attribute:
        name = self.names[column] if isinstance(self.names[column], str) else f"column {self.names[column]}"
        meaning = {"name": name, "column": name, "level": None, "kind": self.kinds[column], "node_type": None}
        if self.fields:
            field = self._field(column)
            level = field.levels[column - field.start] if field.levels and meaning["kind"] != "flag" else None
            level = level and self.keys.get(field.name, {}).get(level, level)
            meaning |= {"column": field.name, "level": level, "node_type": field.node_type}
        return meaning | {"ignored": self.ignored}


def _kinds(field: Field) -> Any:
    """The kind of each of a field's encoded columns, or one for them all."""
    if field.kind == "text":
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        return ["" if word in ENGLISH_STOP_WORDS else "word" for word in field.levels] or ""
    if field.kind == "category" and field.relation is not None:
        return "key"
    if field.kind == "category" and len(field.levels) == 2:
        no, yes = sorted(level.lower() for level in field.levels)
        if YES_AND_NO.get(yes) == no:
            return ["flag" if level.lower() == yes else "" for level in field.levels]
    return {"list": "item", "binary": "number"}.get(field.kind, field.kind)


def _worth_ranking(values: Values, columns: np.ndarray, labels: np.ndarray) -> np.ndarray:
    most = max(FEWEST_RANKED, RANKED_CELLS // max(1, len(labels)))
    if len(columns) <= 2 * most:
        return columns
    members = contrasts.membership(labels, labels.max(initial=0) + 1)
    numbers = values.attributes[:, columns]
    counts = (members @ values.known)[:, values.groups[columns]]
    sums = dense(members @ numbers)
    of_the_mean = sums.sum(axis=0) ** 2 / counts.sum(axis=0)
    between = (sums**2 / np.maximum(counts, 1)).sum(axis=0) - of_the_mean
    explained = between / np.maximum((numbers * numbers).sum(axis=0) - of_the_mean, 1e-30)
    return columns[np.sort(np.argsort(-explained, kind="stable")[:most])]


def _spell_dates(field: Any, seconds: list[float]) -> list[str]:
    """To the day, unless the whole column lies within a month."""
    moments = np.array(seconds).astype("datetime64[s]")
    return np.datetime_as_string(moments, "D" if field.high - field.low > 31 * 86400 else "m").tolist()
