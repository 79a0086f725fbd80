"""A node's cluster, and what it rests on."""

from typing import Any, NamedTuple

import numpy as np

EVIDENCE = np.array(["none", "neighbours", "attributes"], dtype=object)


class Assignment(NamedTuple):
    """Each node's cluster and confidence, of shape (n_nodes,), and any levels: (n_nodes, n_levels)."""

    labels: np.ndarray
    confidence: np.ndarray
    levels: np.ndarray

    @classmethod
    def of(cls, probabilities: np.ndarray) -> "Assignment":
        """With no levels, from probabilities of shape (n_nodes, n_clusters)."""
        return cls(probabilities.argmax(axis=1), probabilities.max(axis=1), probabilities[:, :0])

    def columns(self, evidence: np.ndarray) -> dict[str, np.ndarray]:
        """The columns that the commands write."""
        levels = {f"level_{number}": level for number, level in enumerate(self.levels.T, 1)}
        return {"cluster": self.labels, "confidence": self.confidence, "evidence": evidence} | levels


def evidence_codes(has_attributes: Any, has_neighbours: Any) -> Any:
    """Positions in `EVIDENCE`: a node's own attributes if it has any, else its neighbours, else none."""
    return 2 * has_attributes + (has_neighbours & ~has_attributes)


def node_evidence(has_attributes: np.ndarray, has_neighbours: np.ndarray) -> np.ndarray:
    """The same as words."""
    return EVIDENCE[evidence_codes(has_attributes, has_neighbours)]
