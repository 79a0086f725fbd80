"""The Attribute-Missing Graph Clustering network."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from graphfill.errors import require_extra
from graphfill.estimators import GraphClusterer
from graphfill.estimators.clusterer import checked_cluster_count
from graphfill.graph import Graph
from graphfill.neural.centres import Centres
from graphfill.neural.scaling import Scaling, stored_count
from graphfill.utils.parameters import check_choice, check_count, check_number
from graphfill.utils.records import from_plain, to_plain

SETTLING_EPOCHS = 100
SETTLED_SHARE = 0.05


class AMGC(GraphClusterer):
    """Cluster a graph by alternating k-means with imputation inside each cluster. Needs PyTorch.

    Parameters
    ----------
    n_clusters : int
        Required: AMGC cannot choose it.
    epochs : int, default 1000
    pretrain_epochs : int, default 0
        Epochs on the edge loss alone, before the others.
    initial_fill : {"smoothing", "propagation", "zeros"}, default "smoothing"
        Smoothing averages every row over the graph; propagation does the same with known rows held fixed.
    smoothing_steps : int, default 8
    edge_mask : float, default 0.7
        The share of edges hidden from the online encoder in each epoch.
    n_neighbours : int, default 2
        The paper's K: how many nodes of its cluster an attribute-missing node gathers.
    momentum : float, default 0.999
    hidden_size, embedding_size, decoder_size : int, default 512, 256 and 64
    learning_rate, weight_decay, dropout : float, default 1e-3, 5e-4 and 0.4
    cluster_every : int, default 20
        Epochs between runs of the momentum encoder and k-means. The paper has 1.
    recluster : bool, default False
        Cluster the imputed embedding again for the second set of centres, as the paper does.
    posterior_weights : bool, default False
        Weight a centre's members by their posterior probability, as the paper does.
    cluster_loss, cluster_imputation : bool, default True
        The ablation switches for the dual non-contrastive loss and for cluster-oriented imputation.
    mixed_precision : bool, default True
        Train with bfloat16 activations on a processor that has the instructions. Weights stay float32.
    device : str, default "auto"
        "cpu", "cuda", or "auto" for CUDA when there is one.
    random_state : int or None, default 0

    Attributes
    ----------
    labels_ : integer array of shape (n_nodes,)
        Cluster 0 is the largest.
    probabilities_ : array of shape (n_nodes, n_clusters)
        A soft assignment to the centres. It is not calibrated.
    embedding_ : array of shape (n_nodes, embedding_size)
        The momentum encoder's output, in rows of unit length.
    n_clusters_, n_epochs_ : int
    loss_curve_ : array of shape (n_epochs_,)
    converged_ : bool
        Whether at least 100 epochs ran, and under 5% of the nodes changed cluster in the last 100.

    References
    ----------
    W. Tu, R. Guan, S. Zhou, C. Ma, X. Peng, Z. Cai, Z. Liu, J. Cheng and X. Liu.
    Attribute-Missing Graph Clustering Network. AAAI 2024.

    Examples
    --------
    >>> from graphfill.datasets import planted_graph
    >>> AMGC(n_clusters=3, epochs=5).fit_predict(planted_graph(90, 3).graph).shape
    (90,)
    """

    def __init__(
        self,
        *,
        n_clusters: int | None = None,
        epochs: int = 1000,
        pretrain_epochs: int = 0,
        initial_fill: str = "smoothing",
        smoothing_steps: int = 8,
        edge_mask: float = 0.7,
        n_neighbours: int = 2,
        momentum: float = 0.999,
        hidden_size: int = 512,
        embedding_size: int = 256,
        decoder_size: int = 64,
        learning_rate: float = 1e-3,
        weight_decay: float = 5e-4,
        dropout: float = 0.4,
        cluster_every: int = 20,
        recluster: bool = False,
        posterior_weights: bool = False,
        cluster_loss: bool = True,
        cluster_imputation: bool = True,
        mixed_precision: bool = True,
        device: str = "auto",
        random_state: int | None = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.epochs = epochs
        self.pretrain_epochs = pretrain_epochs
        self.initial_fill = initial_fill
        self.smoothing_steps = smoothing_steps
        self.edge_mask = edge_mask
        self.n_neighbours = n_neighbours
        self.momentum = momentum
        self.hidden_size = hidden_size
        self.embedding_size = embedding_size
        self.decoder_size = decoder_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.dropout = dropout
        self.cluster_every = cluster_every
        self.recluster = recluster
        self.posterior_weights = posterior_weights
        self.cluster_loss = cluster_loss
        self.cluster_imputation = cluster_imputation
        self.mixed_precision = mixed_precision
        self.device = device
        self.random_state = random_state

    def summary(self) -> str:
        """The clusters' sizes, and whether training had settled."""
        check_is_fitted(self, "n_clusters_")
        sizes = ", ".join(f"{size:,}" for size in self._sizes)
        verdict = "Converged" if self.converged_ else "Not converged (try more epochs)"
        return (
            f"AMGC made {self.n_clusters_} clusters in {self.n_epochs_:,} epochs. Sizes: {sizes}.\n"
            f"{verdict}: {self._moved:.1%} of the nodes changed cluster in the last epochs."
        )

    @property
    def n_epochs_(self) -> int:
        return len(self.loss_curve_)

    @property
    def converged_(self) -> bool:
        return self.n_epochs_ >= SETTLING_EPOCHS and self._moved < SETTLED_SHARE

    def _fit(self, graph: Graph) -> None:
        require_extra("neural", "torch", "AMGC")
        from graphfill.neural.amgc.training import train

        n_clusters = checked_cluster_count(self.n_clusters, int((~graph.auxiliary).sum()))
        self._check_parameters()
        rng = np.random.default_rng(self.random_state)
        self._scaling = Scaling.of(graph)
        with self._memory_guard(graph, n_clusters):
            trained = train(self, graph, self._scaling, rng, SETTLING_EPOCHS)
        self._weights = trained.weights
        self._moved = trained.moved
        self.loss_curve_ = np.array(trained.losses)
        self.embedding_ = self._embed(graph)
        self._centres = Centres.of(self.embedding_, n_clusters, rng).largest_first(self.embedding_)
        self.probabilities_ = self._centres.probabilities(self.embedding_)
        self.labels_ = self.probabilities_.argmax(axis=1)
        self._sizes = np.bincount(self.labels_, minlength=n_clusters)
        self.n_clusters_ = n_clusters

    def _probabilities(self, graph: Graph) -> np.ndarray:
        return self._centres.probabilities(self._embed(graph))

    def _embed(self, graph: Graph) -> np.ndarray:
        require_extra("neural", "torch", "AMGC")
        from graphfill.neural.amgc.training import embed

        with self._memory_guard(graph, self.n_clusters or 1):
            return embed(self, graph, self._scaling, self._weights)[~graph.auxiliary]

    def _check_parameters(self) -> None:
        check_count("`pretrain_epochs`", self.pretrain_epochs, least=0)
        sizes = "hidden_size", "embedding_size", "decoder_size"
        for name in ("epochs", "smoothing_steps", "n_neighbours", "cluster_every", *sizes):
            check_count(f"`{name}`", getattr(self, name))
        for name in ("edge_mask", "momentum", "dropout"):
            check_number(f"`{name}`", getattr(self, name), below=1)
        for name in ("learning_rate", "weight_decay"):
            check_number(f"`{name}`", getattr(self, name))
        check_choice("`initial_fill`", self.initial_fill, ("smoothing", "propagation", "zeros"))

    def _memory_guard(self, graph: Graph, n_clusters: int) -> AbstractContextManager[None]:
        from graphfill.neural.training import room_for

        bytes_per_node = 24 * self.hidden_size + 24 * self.embedding_size + 32 * n_clusters
        weight_bytes = 32 * self.hidden_size * (graph.n_columns + self.embedding_size)
        return room_for(
            bytes_per_node * graph.n_nodes + 200 * graph.n_edges + 50 * stored_count(graph) + weight_bytes,
            self.device,
            f"AMGC on {graph.n_nodes:,} nodes",
            "Use the default method (--method auto), or lower `hidden_size` and `embedding_size`.",
        )

    def _state(self) -> dict[str, Any]:
        return {
            "scaling": to_plain(self._scaling),
            "weights": self._weights,
            "centres": to_plain(self._centres),
            "sizes": self._sizes,
            "losses": self.loss_curve_,
            "moved": self._moved,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._scaling = from_plain(Scaling, state["scaling"])
        self._centres = from_plain(Centres, state["centres"])
        self._weights = state["weights"]
        self._sizes = state["sizes"]
        self._moved = state["moved"]
        self.n_clusters_ = len(self._sizes)
        self.loss_curve_ = state["losses"]
