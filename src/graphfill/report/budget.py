"""The page holds its content compressed, and its long lists are cut to a number of compressed bytes."""

import base64
import json
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

# Base 64 adds a third to these, which leaves a megabyte of the page's ten for the rest.
CARD_BYTES = 4_800_000
POINT_BYTES = 800_000
MAP_COLUMN_BYTES = 800_000


def packed(content: Any) -> str:
    """Plain data as JSON, deflated, in base 64."""
    return base64.b64encode(zlib.compress(_json_bytes(content))).decode()


def first_within(n_bytes: int, items: Iterable[Any]) -> Iterator[Any]:
    """The first of the plain `items` that compress to about `n_bytes`."""
    compressor = zlib.compressobj(level=1)
    used = 0
    for item in items:
        used += len(compressor.compress(_json_bytes(item)))
        if used > n_bytes:
            return
        yield item


def _json_bytes(content: Any) -> bytes:
    return json.dumps(content, ensure_ascii=False, separators=(",", ":")).encode()
