"""The Siamese Attribute-missing Graph Auto-encoder."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.utils.validation import check_is_fitted

from graphfill.errors import InputError, require_extra
from graphfill.estimators import GraphImputer
from graphfill.graph import Graph
from graphfill.neural.scaling import Scaling, stored_count
from graphfill.utils.parameters import check_count, check_number
from graphfill.utils.records import from_plain, to_plain

DECODED_CELLS = 2**18


class SAGA(GraphImputer):
    """Fill in attributes with an auto-encoder that learns them together with the edges. Needs PyTorch.

    Parameters
    ----------
    epochs : int, default 1000
        The most that are run.
    patience : int, default 100
        Stop when this many epochs have not lowered the watched error.
    validation_fraction : float, default 0.1
        The share of known rows held out to watch. With 0, or if that makes fewer than ten rows,
        training watches its own error for a plateau.
    n_neighbours : int, default 5
        The paper's K: how many similar nodes, itself among them, a node gathers.
    hops : int, default 5
        The paper's P: how far away the second set of similar nodes may lie.
    orders : int, default 3
        The paper's H: how many powers of the adjacency are encoded.
    gamma : float, default 5
        The structure loss's weight on pairs of attribute-missing nodes.
    attribute_weight : float, default 10
        The paper's lambda.
    cross_entropy : bool, default False
        For 0/1 attributes only: weighted cross-entropy in place of the paper's square error.
    hidden_size, embedding_size : int, default 200 and 64
    learning_rate, weight_decay, dropout : float, default 1e-3, 0 and 0.5
    neighbours_every : int, default 20
        Epochs between searches for similar nodes. The paper has 1.
    balanced_pairs : bool, default True
        Give edges and non-edges equal weight in the structure loss. The paper weights all pairs alike.
    dca, hsr, siamese : bool, default True
        The ablation switches for dual correlation aggregating, for hidden structure refining, and
        for sharing one encoder between them.
    mixed_precision : bool, default True
        Train with bfloat16 activations on a processor that has the instructions. Weights stay float32.
    device : str, default "auto"
        "cpu", "cuda", or "auto" for CUDA when there is one.
    random_state : int or None, default 0

    Attributes
    ----------
    embedding_ : array of shape (n_nodes, embedding_size)
        The fused latent embedding.
    n_epochs_, best_epoch_ : int
        How many epochs ran, and the one whose weights were kept.
    loss_curve_ : array of shape (n_epochs_,)
    converged_ : bool
        Whether the watched error had stopped falling.

    References
    ----------
    Siamese Attribute-missing Graph Auto-encoder.

    Examples
    --------
    >>> from graphfill.datasets import planted_graph
    >>> SAGA(epochs=5).fit_transform(planted_graph(90, 3).graph).shape
    (90, 64)
    """

    def __init__(
        self,
        *,
        epochs: int = 1000,
        patience: int = 100,
        validation_fraction: float = 0.1,
        n_neighbours: int = 5,
        hops: int = 5,
        orders: int = 3,
        gamma: float = 5.0,
        attribute_weight: float = 10.0,
        cross_entropy: bool = False,
        hidden_size: int = 200,
        embedding_size: int = 64,
        learning_rate: float = 1e-3,
        weight_decay: float = 0.0,
        dropout: float = 0.5,
        neighbours_every: int = 20,
        balanced_pairs: bool = True,
        dca: bool = True,
        hsr: bool = True,
        siamese: bool = True,
        mixed_precision: bool = True,
        device: str = "auto",
        random_state: int | None = 0,
    ) -> None:
        self.epochs = epochs
        self.patience = patience
        self.validation_fraction = validation_fraction
        self.n_neighbours = n_neighbours
        self.hops = hops
        self.orders = orders
        self.gamma = gamma
        self.attribute_weight = attribute_weight
        self.cross_entropy = cross_entropy
        self.hidden_size = hidden_size
        self.embedding_size = embedding_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.dropout = dropout
        self.neighbours_every = neighbours_every
        self.balanced_pairs = balanced_pairs
        self.dca = dca
        self.hsr = hsr
        self.siamese = siamese
        self.mixed_precision = mixed_precision
        self.device = device
        self.random_state = random_state

    def summary(self) -> str:
        """How long training ran, and whether it had settled."""
        check_is_fitted(self, "best_epoch_")
        verdict = (
            "Converged: the error on known rows had stopped falling."
            if self.converged_
            else "Not converged (try more epochs): the error on known rows may still have been falling."
        )
        return f"SAGA ran {self.n_epochs_:,} epochs and kept epoch {self.best_epoch_:,}.\n{verdict}"

    @property
    def n_epochs_(self) -> int:
        return len(self.loss_curve_)

    def _fit(self, graph: Graph) -> None:
        require_extra("neural", "torch", "SAGA")
        from graphfill.neural.saga.training import train

        self._check_parameters()
        self._scaling = Scaling.of(graph)
        if self.cross_entropy and not np.all(self._scaling.apply(graph).data == 1):
            raise InputError("`cross_entropy` needs a matrix of zeros and ones. Leave it off for this graph.")
        with self._memory_guard(graph):
            trained = train(self, graph, self._scaling, np.random.default_rng(self.random_state))
        self._weights = trained.weights
        self.best_epoch_ = trained.best_epoch
        self.converged_ = trained.converged
        self.loss_curve_ = np.array(trained.losses)
        embedding, _ = self._rebuild(graph)
        self.embedding_ = embedding[~graph.auxiliary]

    def _estimates(self, graph: Graph) -> Iterator[np.ndarray]:
        _, hidden = self._rebuild(graph)
        step = max(1, DECODED_CELLS // graph.n_columns)
        for start in range(0, graph.n_nodes, step):
            output = hidden[start : start + step] @ self._weights["decoder2"] + self._weights["column_means"]
            yield self._scaling.invert(expit(output) if self.cross_entropy else output)

    def _rebuild(self, graph: Graph) -> tuple[np.ndarray, np.ndarray]:
        """The fused embedding, and the input of the decoder's last linear layer."""
        require_extra("neural", "torch", "SAGA")
        from graphfill.neural.saga.training import rebuild

        with self._memory_guard(graph):
            return rebuild(self, graph, self._scaling, self._weights)

    def _check_parameters(self) -> None:
        sizes = "hidden_size", "embedding_size"
        for name in ("epochs", "patience", "n_neighbours", "hops", "orders", "neighbours_every", *sizes):
            check_count(f"`{name}`", getattr(self, name))
        for name in ("validation_fraction", "dropout"):
            check_number(f"`{name}`", getattr(self, name), below=1)
        for name in ("gamma", "attribute_weight", "learning_rate", "weight_decay"):
            check_number(f"`{name}`", getattr(self, name))

    def _memory_guard(self, graph: Graph) -> AbstractContextManager[None]:
        from graphfill.neural.training import room_for

        bytes_per_node = (self.orders + 3) * (16 * self.hidden_size + 24 * self.embedding_size)
        weight_bytes = 64 * self.hidden_size * graph.n_columns
        return room_for(
            bytes_per_node * graph.n_nodes + 300 * graph.n_edges + 80 * stored_count(graph) + weight_bytes,
            self.device,
            f"SAGA on {graph.n_nodes:,} nodes",
            "Use the default method (--method auto), or lower `hidden_size` and `orders`.",
        )

    def _state(self) -> dict[str, Any]:
        return {
            "scaling": to_plain(self._scaling),
            "weights": self._weights,
            "best_epoch": self.best_epoch_,
            "losses": self.loss_curve_,
            "converged": self.converged_,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._scaling = from_plain(Scaling, state["scaling"])
        self._weights = state["weights"]
        self.best_epoch_ = state["best_epoch"]
        self.converged_ = state["converged"]
        self.loss_curve_ = state["losses"]
