"""The folder `raw` of an Open Graph Benchmark data set with one node type."""

from pathlib import Path

import numpy as np
import pandas as pd

from graphfill.errors import InputError
from graphfill.io.files import refusing
from graphfill.io.formats.matrices.arrays import Matrices, from_pairs


def raw_folder(folder: Path) -> Path | None:
    return next((place for place in (folder, folder / "raw") if any(place.glob("num-node-list.csv*"))), None)


def read_ogb(folder: Path) -> Matrices:
    """A set of several graphs is read as their disjoint union."""

    def numbers(name: str) -> np.ndarray | None:
        return next((pd.read_csv(file, header=None).to_numpy() for file in folder.glob(f"{name}.csv*")), None)

    with refusing(folder, "an OGB graph", ValueError, TypeError):
        pairs = numbers("edge")
        sizes = numbers("num-node-list")
        counts = numbers("num-edge-list")
        labels = numbers("node-label")
        if pairs is None or sizes is None:
            raise InputError(f"{folder} has no edge.csv.")
        if counts is not None:
            pairs = pairs + np.repeat(np.cumsum(sizes) - sizes.ravel(), counts.ravel())[:, None]
        adjacency = from_pairs(folder, pairs, None, int(sizes.sum()))
        labels = labels.ravel() if labels is not None and labels.size == sizes.sum() else None
        return Matrices(adjacency, numbers("node-feat"), labels=labels)
