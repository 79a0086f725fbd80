"""The parameters that AMGC's training reads."""

from typing import Protocol


class AmgcSettings(Protocol):
    """The estimator has these, and explains them."""

    n_clusters: int | None
    epochs: int
    pretrain_epochs: int
    initial_fill: str
    smoothing_steps: int
    edge_mask: float
    n_neighbours: int
    momentum: float
    hidden_size: int
    embedding_size: int
    decoder_size: int
    learning_rate: float
    weight_decay: float
    dropout: float
    cluster_every: int
    recluster: bool
    posterior_weights: bool
    cluster_loss: bool
    cluster_imputation: bool
    mixed_precision: bool
    device: str
