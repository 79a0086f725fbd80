"""The user's table with its gaps filled from a method's estimates."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from graphfill.graph.graph import Graph


def filled_blocks(graph: Graph, blocks: Iterable[np.ndarray]) -> Iterator[pa.Table]:
    return graph.filled_blocks(blocks)


def filled_table(graph: Graph, blocks: Iterable[np.ndarray]) -> pd.DataFrame:
    return graph.filled_table(blocks)
