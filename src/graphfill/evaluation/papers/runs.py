"""Fit and score one estimator on one mask, and keep the result, so that no run is made twice."""

import hashlib
import json
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone

from graphfill.errors import require_extra
from graphfill.evaluation.methods import is_clusterer
from graphfill.evaluation.papers.identity import UnidentifiedError, identity
from graphfill.graph import Graph
from graphfill.masks import ProtocolSplit, protocol_split
from graphfill.metrics import clustering_scores, ranking_scores
from graphfill.utils.atomic import replacing

SECONDS_WORTH_KEEPING = 10.0
"""A fit of more CPU seconds than this has its arrays kept, for other experiments to use."""


class MaskedRun(NamedTuple):
    """An unfitted estimator, a graph with nothing hidden, and the mask to put on it."""

    estimator: Any
    dataset: str
    graph: Graph
    mask_seed: int
    missing: float

    @property
    def split(self) -> ProtocolSplit:
        return protocol_split(self.graph.n_nodes, self.mask_seed, self.missing)

    def description(self) -> dict[str, Any]:
        """All that the result depends on."""
        graph = self.graph
        content = hashlib.sha256()
        for matrix in (graph.adjacency, sparse.csr_array(graph.attributes)):
            content.update(np.concatenate([matrix.indptr, matrix.indices, matrix.data], dtype=float).data)
        content.update(graph.known.tobytes())
        content.update(repr(np.asarray(graph.labels).tolist()).encode())
        return {
            "estimator": identity(self.estimator),
            "dataset": self.dataset,
            "content": content.hexdigest(),
            "mask_seed": self.mask_seed,
            "missing": self.missing,
        }


class RunStore:
    """A folder with a JSON record per finished run, and the arrays of the slow ones.

    A run whose code cannot be identified is never kept.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder

    def record(self, run: MaskedRun, task: str) -> dict[str, Any]:
        """The run's `seconds`, `epochs` and `converged`, and under `scores[task]` its scores."""
        if task == "classification":
            require_extra("neural", "torch", "The classification experiment")
        path = self._path(run)
        if path is None:
            outputs, facts = _fit(run)
            return facts | {"scores": {task: _score(run, task, outputs)}}
        if not path.exists() or task not in _read(path)["scores"]:
            scores = _score(run, task, self.outputs(run))
            record = _read(path)
            record["scores"][task] = scores
            _write(path, record)
        return _read(path)

    def outputs(self, run: MaskedRun) -> dict[str, np.ndarray]:
        """A clusterer's `labels` or an imputer's `filled` test rows, and the `embedding` if it has one."""
        path = self._path(run)
        if path is None:
            outputs, _ = _fit(run)
            return outputs
        kept = path.with_suffix(".npz")
        if path.exists() and kept.exists():
            with np.load(kept) as file:
                return dict(file)
        outputs, facts = _fit(run)
        if facts["seconds"] > SECONDS_WORTH_KEEPING:
            with replacing(kept) as scratch:
                np.savez(scratch, allow_pickle=False, **outputs)
        if not path.exists():
            _write(path, run.description() | facts | {"scores": {}})
        return outputs

    def _path(self, run: MaskedRun) -> Path | None:
        try:
            digest = hashlib.sha256(json.dumps(run.description(), sort_keys=True).encode()).hexdigest()
        except UnidentifiedError:
            return None
        return self._folder / f"{type(run.estimator).__name__}-{digest[:16]}.json"


def _fit(run: MaskedRun) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The arrays that the run gives, and its `seconds`, `epochs` and `converged`."""
    model = clone(run.estimator)
    split = run.split
    graph = run.graph.hide(split.observed)
    graph.labels = None
    start = time.process_time()
    if is_clusterer(model):
        outputs = {"labels": np.asarray(model.fit_predict(graph))}
    else:
        outputs = {"filled": np.asarray(model.fit_transform(graph))[split.test]}
    facts = {
        "seconds": time.process_time() - start,
        "epochs": getattr(model, "n_epochs_", None),
        "converged": bool(getattr(model, "converged_", True)),
    }
    if hasattr(model, "embedding_"):
        outputs["embedding"] = np.asarray(model.embedding_)
    return outputs, facts


def _score(run: MaskedRun, task: str, outputs: dict[str, np.ndarray]) -> dict[str, float]:
    graph = run.graph
    test = np.flatnonzero(run.split.test)
    labels = np.asarray(graph.labels)
    if task == "clustering":
        return clustering_scores(labels, outputs["labels"])
    if task == "profiling":
        return ranking_scores(graph.attributes[test], outputs["filled"])
    from graphfill.evaluation.papers.classification import classification_scores

    return classification_scores(
        graph.adjacency[test][:, test], outputs["filled"], labels[test], run.mask_seed
    )


def _read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text(encoding="utf-8"))


def _write(path: Path, record: dict[str, Any]) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(record, indent=1), encoding="utf-8")
