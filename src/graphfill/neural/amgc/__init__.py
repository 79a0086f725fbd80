"""AMGC (Tu et al., AAAI 2024). Only `estimator` can be imported without PyTorch."""
