"""What a node's cluster rests on."""

from typing import Any

import numpy as np

EVIDENCE = np.array(["none", "neighbours", "attributes"], dtype=object)


def evidence_codes(has_attributes: Any, has_neighbours: Any) -> Any:
    """Positions in `EVIDENCE`: a node's own attributes if it has any, else its neighbours, else none."""
    return 2 * has_attributes + (has_neighbours & ~has_attributes)


def node_evidence(has_attributes: np.ndarray, has_neighbours: np.ndarray) -> np.ndarray:
    """The same as words."""
    return EVIDENCE[evidence_codes(has_attributes, has_neighbours)]
