"""Cells that hold several things: the items of a list, and the words of a text."""

import ast
import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from graphfill.columns.cells import as_text, flags, is_list, matches

BRACKETS = "[]"


def _bracketed(text: str) -> list[str]:
    """The items of a JSON or Python list, quoted or not, or of a NumPy array, which has no commas."""
    if re.fullmatch(r"\[('[^']*'\s+)+'[^']*'\]|\[[\d\s]+\]", text):
        return re.findall(r"'([^']*)'" if "'" in text else r"\d+", text)
    for parse in (json.loads, ast.literal_eval):
        try:
            items = parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if isinstance(items, list):
            return [str(item) for item in items if item is not None]
    return text.strip(BRACKETS).split(",")


def list_items(values: pa.Array, separator: str) -> tuple[np.ndarray, pa.Array]:
    """Every item, and the position of the value that holds it."""
    if not is_list(values.type):
        texts = as_text(values)
        if separator == BRACKETS:
            values = pa.array(map(_bracketed, texts.to_pylist()), pa.list_(pa.string()))
        else:
            values = pc.split_pattern(texts, separator.strip())
    return _flattened(values, shortest=1)


def words(values: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Every word in lower case, and the position of the value that holds it."""
    return _flattened(pc.split_pattern_regex(pc.utf8_lower(as_text(values)), r"[^\pL\pN\pM]+"), shortest=2)


def _flattened(lists: pa.Array, shortest: int) -> tuple[np.ndarray, pa.Array]:
    items = as_text(lists.flatten()).cast(pa.string())
    kept = flags(pc.greater_equal(pc.utf8_length(items), shortest))
    owners = np.repeat(np.arange(len(lists)), np.asarray(pc.list_value_length(lists)))
    return owners[kept], items.filter(kept)


def incidence(owners: np.ndarray, items: pa.Array, n_values: int) -> tuple[sparse.csr_array, pa.Array]:
    """A 0/1 matrix of shape (n_values, n_tokens) from `list_items` or `words`, and the tokens in order."""
    encoded = items.dictionary_encode()
    order = np.asarray(pc.sort_indices(encoded.dictionary))
    columns = np.argsort(order).astype(np.int32)[np.asarray(encoded.indices)]
    matrix = sparse.csr_array((np.ones(len(owners), bool), (owners, columns)), shape=(n_values, len(order)))
    return matrix, encoded.dictionary.take(order)


def likeliest_separator(texts: pa.Array) -> str:
    """`BRACKETS`, or the separator that most cells have, with the space that usually follows it."""
    if matches(texts, r"(?s)^\[.*\]$").all():
        return BRACKETS
    counts = {mark: int(flags(pc.match_substring(texts, mark)).sum()) for mark in ";|,"}
    mark = max(counts, key=counts.__getitem__)
    return mark + " " if flags(pc.match_substring(texts, mark + " ")).sum() > counts[mark] / 2 else mark


def looks_like_list(texts: pa.Array, separator: str) -> bool:
    """Whether the items are short and turn up in any position, unlike those of `Springfield, IL`."""
    if separator == BRACKETS or not flags(pc.match_substring(texts, separator.strip())).any():
        return separator == BRACKETS
    owners, items = list_items(texts, separator)
    later = np.diff(owners, prepend=-1) == 0
    if len(np.unique(owners[later])) < max(2, 0.05 * len(texts)):
        return False
    short = np.mean(pc.count_substring(items, " ")) <= 2
    recurring = flags(pc.is_in(items.filter(later), items.filter(~later))).mean()
    return bool(short and recurring >= (0.3 if separator.strip() == "," else 0.1))


def spell_list(items: list[str], separator: str) -> str:
    if separator != BRACKETS:
        return separator.join(items)
    numbered = all(item.isascii() and item.isdigit() and item == str(int(item)) for item in items)
    return json.dumps(list(map(int, items)) if numbered else items, ensure_ascii=False)
