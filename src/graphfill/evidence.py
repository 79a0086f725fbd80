"""What a node's cluster rests on."""

import numpy as np

EVIDENCE = np.array(["none", "neighbours", "attributes"], dtype=object)


def node_evidence(has_attributes: np.ndarray, has_neighbours: np.ndarray) -> np.ndarray:
    """`attributes` if a node has any of its own, else `neighbours` if it has any, else `none`."""
    return EVIDENCE[np.maximum(2 * has_attributes, has_neighbours)]
