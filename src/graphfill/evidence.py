"""A node's cluster, and what it rests on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

EVIDENCE = np.array(["none", "neighbours", "attributes"], dtype=object)


@dataclass
class Assignment:
    """Each node's cluster and confidence, of shape (n_nodes,), and any levels: (n_nodes, n_levels).

    It unpacks as these three. After a prediction, `unreached` marks the nodes that the model could not
    place by any evidence, such as those of a new component.
    """

    labels: np.ndarray
    confidence: np.ndarray
    levels: np.ndarray
    unreached: np.ndarray | None = None

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter((self.labels, self.confidence, self.levels))

    @classmethod
    def of(cls, probabilities: np.ndarray) -> "Assignment":
        """With no levels, from probabilities of shape (n_nodes, n_clusters)."""
        return cls(probabilities.argmax(axis=1), probabilities.max(axis=1), probabilities[:, :0])

    def columns(self, evidence: np.ndarray) -> dict[str, np.ndarray]:
        """The columns that the commands write."""
        if self.unreached is not None:
            evidence = np.where(self.unreached & (evidence == "neighbours"), "none", evidence)
        levels = {f"level_{number}": level for number, level in enumerate(self.levels.T, 1)}
        return {"cluster": self.labels, "confidence": self.confidence, "evidence": evidence} | levels


def evidence_codes(has_attributes: Any, has_neighbours: Any) -> Any:
    """Positions in `EVIDENCE`: a node's own attributes if it has any, else its neighbours, else none."""
    return 2 * has_attributes + (has_neighbours & ~has_attributes)


def node_evidence(has_attributes: np.ndarray, has_neighbours: np.ndarray) -> np.ndarray:
    """The same as words."""
    return EVIDENCE[evidence_codes(has_attributes, has_neighbours)]
