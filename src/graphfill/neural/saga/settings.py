"""The parameters that SAGA's training reads."""

from typing import Protocol


class SagaSettings(Protocol):
    """The estimator has these, and explains them."""

    epochs: int
    patience: int
    validation_fraction: float
    n_neighbours: int
    hops: int
    orders: int
    gamma: float
    attribute_weight: float
    cross_entropy: bool
    hidden_size: int
    embedding_size: int
    learning_rate: float
    weight_decay: float
    dropout: float
    neighbours_every: int
    balanced_pairs: bool
    dca: bool
    hsr: bool
    siamese: bool
    mixed_precision: bool
    device: str
