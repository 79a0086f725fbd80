"""The one place that chooses a written column's type. Text takes a type only if no cell changes by it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphfill.columns.cells import flags, is_list, is_numeric, is_text, matches, value_type
from graphfill.columns.fields import Binary, Category, Duration, Field, Number
from graphfill.graph import Graph
from graphfill.ingest.table import ForeignKey, Table
from graphfill.io.writers.delimited import spelt

NUMBER = r"^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$"
INTEGER = r"^(0|-?[1-9]\d*)$"
DATE = r"^\d{4}-\d\d-\d\d$"
DATETIME = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d:\d\d)?)?$"


@dataclass
class OutputTable:
    """A table to write, in runs of rows.

    `types` says what its columns of text stand for, in the words of `Table.stored_types`. One table
    of several has its nodes' `ids`, unless it `only_links` the others. One `for_postgres` came from there,
    and is spelt so that COPY can load it.
    """

    runs: Iterable[pa.Table]
    types: Mapping[str, str] = field(default_factory=dict)
    primary_key: tuple[str, ...] = ()
    foreign_keys: Sequence[ForeignKey] = ()
    ids: pa.ChunkedArray | None = None
    only_links: bool = False
    for_postgres: bool = False

    def peek(self) -> pa.Table:
        """The first run, which stays in place."""
        runs = iter(self.runs)
        first = next(runs)
        self.runs = chain([first], runs)
        return first

    def column_types(self) -> dict[str, str]:
        """What every column stands for: its Arrow type says so, unless that is text."""
        words = {}
        for column in self.peek().schema:
            is_spelt = is_text(column.type)
            words[column.name] = self.types.get(column.name, "text") if is_spelt else type_word(column.type)
        return words

    def gathered(self) -> Self:
        """This table, in one run if a column of text may take a type, since that depends on all its cells."""
        texts = [column.name for column in self.peek().schema if is_text(column.type)]
        if any(self.types.get(name, "text") != "text" for name in texts):
            self.runs = [pa.concat_tables(self.runs)]
        return self


def stacked(tables: Sequence[OutputTable]) -> OutputTable:
    """Tables below one another. Columns of one name become one column, of text if their types differ."""
    words: dict[str, set[str]] = defaultdict(set)
    kinds: dict[str, set[pa.DataType]] = defaultdict(set)
    for table in tables:
        for name, word in table.column_types().items():
            words[name].add(word)
            kinds[name].add(table.peek()[name].type)
    mixed = {name for name in words if len(words[name]) > 1 or len(kinds[name]) > 1}
    parts = [
        pa.table({name: spelt(run[name]) if name in mixed else run[name] for name in run.column_names})
        for table in tables
        for run in table.runs
    ]
    cells = pa.concat_tables(parts, promote_options="default")
    # Of two words, the later in the alphabet is the wider: integer, number, text; date, datetime.
    return OutputTable([cells], {name: max(found) for name, found in words.items()})


def node_column_types(graph: Graph) -> dict[str, str]:
    """What the node table's text stands for: what its file declared, or else numbers in a plain spelling."""
    table = graph.node_table
    if table is None or graph.encoding is None:
        return {}
    words = dict.fromkeys(table.drawing, "number")
    for name, source in graph.sources.items():
        keys = [*source.primary_key, *(column for key in source.foreign_keys for column in key.columns)]
        words |= {f"{name}.{column}": word for column, word in source_types(source, keys).items()}
    for modelled in graph.encoding.fields:
        word = _plain_numbers(modelled)
        own_name = table.own_name(modelled.name)
        if word and own_name:
            words[own_name] = word
    return words | dict(table.stored_types)


def source_types(table: Table, names: Iterable[str] | None = None) -> dict[str, str]:
    """The same for columns that no model has read, such as keys and those of edges."""
    found = {}
    for name in table.names if names is None else names:
        if table.metadata is None and is_text(table.cells[name].type):
            texts = table.cells[name].unique().drop_null()
            if len(texts) and matches(texts, NUMBER).all():
                found[name] = "integer" if matches(texts, INTEGER).all() else "number"
    return found | table.stored_types


def _plain_numbers(field: Field) -> str | None:
    if isinstance(field, Category) and field.coded:
        return "integer" if all(re.match(INTEGER, level) for level in field.levels) else None
    if isinstance(field, Binary):
        return "number"
    if isinstance(field, Duration) or not isinstance(field, Number):
        return None
    style = field.style
    has_decimal_comma = style.decimal != "." and field.places != 0
    if style.grouping or style.prefix or style.suffix or has_decimal_comma:
        return None
    return "integer" if field.places == 0 else "number"


def type_word(kind: pa.DataType) -> str:
    """An Arrow type in the words of `Table.stored_types`."""
    tests: dict[str, Callable[[pa.DataType], bool]] = {
        "integer": pa.types.is_integer,
        "number": is_numeric,
        "boolean": pa.types.is_boolean,
        "date": pa.types.is_date,
        "datetime": pa.types.is_timestamp,
        "list": is_list,
    }
    return next((word for word, test in tests.items() if test(value_type(kind))), "text")


def typed(column: pa.ChunkedArray, word: str) -> pa.ChunkedArray:
    """A column of text in the first Arrow type for `word` that holds every cell exactly, or as it is."""
    if not is_text(column.type) or word == "text":
        return column
    texts = column.unique().drop_null()
    for kind in _candidates(texts, word):
        with suppress(pa.ArrowInvalid):
            if _is_exact(texts, texts.cast(kind)):
                return column.cast(kind)
    return column


def _candidates(texts: pa.Array, word: str) -> list[pa.DataType]:
    if word in ("integer", "number") and matches(texts, NUMBER).all():
        kinds = [pa.int64(), pa.float64()] if word == "integer" else [pa.float64(), pa.int64()]
        fraction = texts[0].as_py().partition(".")[2] if len(texts) else ""
        if fraction:
            kinds.append(pa.decimal128(38, min(30, len(fraction))))
        return kinds
    if word == "boolean":
        return [pa.bool_()]
    if word in ("date", "datetime") and matches(texts, DATETIME).all():
        moments = [pa.timestamp("us"), pa.timestamp("us", "UTC")]
        return [pa.date32(), *moments] if word == "date" else moments
    return []


def _is_exact(texts: pa.Array, values: pa.Array) -> bool:
    """A number must give its text back. A date or a boolean is exact if it can be parsed."""
    if pa.types.is_floating(values.type):
        return _shortest_spellings(texts, values)
    return not is_numeric(values.type) or bool(values.cast(texts.type).equals(texts))


def _shortest_spellings(texts: pa.Array, floats: pa.Array) -> bool:
    """Whether each text is how a program prints its float: `3` or `3.0`, `1e-05` or `0.00001`."""
    others = ~flags(pc.equal(floats.cast(texts.type), texts))
    pairs = zip(texts.filter(others).to_pylist(), floats.filter(others).to_pylist(), strict=True)
    return all(text in (repr(number), np.format_float_positional(number, trim="-")) for text, number in pairs)
