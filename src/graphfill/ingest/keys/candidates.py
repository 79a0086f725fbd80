"""Look up the few keys that a column could refer to, so that not every pair need be compared."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from scipy import sparse

from graphfill.columns.cells import Cells, positions_in
from graphfill.ingest.keys.key_column import KeyColumn
from graphfill.ingest.keys.names import may_hint_at_any_table, terms_of_column, terms_of_key


class KeyIndex:
    """The `keys` of all tables, by the terms of their names and by the `columns` whose values they hold."""

    def __init__(self, keys: Sequence[KeyColumn], columns: Sequence[KeyColumn]) -> None:
        self._keys = keys
        self._by_term: dict[str, set[int]] = defaultdict(set)
        self._by_table: dict[str, set[int]] = defaultdict(set)
        for place, key in enumerate(keys):
            self._by_table[key.table].add(place)
            for term in terms_of_key(key.table, key.name):
                self._by_term[term].add(place)
        self._holders = _holders_of_values(keys, columns)

    def named_by(self, column: KeyColumn) -> list[KeyColumn]:
        """The keys that the column may name in full, and those of its own table."""
        return [self._keys[place] for place in sorted(self._places_named_by(column))]

    def all_for(self, column: KeyColumn) -> list[KeyColumn]:
        """Every key for which the column's name or its values may speak."""
        if may_hint_at_any_table(column.name):
            return list(self._keys)
        places = self._places_named_by(column) | self._holders.get(column, set())
        return [self._keys[place] for place in sorted(places)]

    def _places_named_by(self, column: KeyColumn) -> set[int]:
        by_terms = (self._by_term.get(term, ()) for term in terms_of_column(column.name))
        return self._by_table[column.table].union(*by_terms)


def _holders_of_values(keys: Sequence[KeyColumn], columns: Sequence[KeyColumn]) -> dict[KeyColumn, set[int]]:
    """For each column, the places of the keys that hold most of its sample. Counters are left out."""
    places = [place for place, key in enumerate(keys) if key.counter is None]
    if not places or not columns:
        return {}
    probes = Cells.of(pa.concat_arrays([column.sample for column in columns]))
    n_probes = np.array([len(column.sample) for column in columns])
    column_of_probe = np.repeat(np.arange(len(columns)), n_probes)
    shape = (len(columns), len(probes.values))
    has_probe = sparse.csr_array((np.ones(len(column_of_probe)), (column_of_probe, probes.codes)), shape)

    spellings = [keys[place].spellings for place in places]
    key_of_value = np.repeat(places, [len(values) for values in spellings])
    probe_of_value = positions_in(pa.chunked_array(spellings), probes.values)
    is_probe = probe_of_value >= 0
    entries = (np.ones(is_probe.sum()), (probe_of_value[is_probe], key_of_value[is_probe]))
    n_held = (has_probe @ sparse.csr_array(entries, (len(probes.values), len(keys)))).tocoo()

    holders = defaultdict(set)
    holds_most = 2 * n_held.data > n_probes[n_held.row]
    for row, place in zip(n_held.row[holds_most], n_held.col[holds_most], strict=True):
        holders[columns[row]].add(int(place))
    return holders
