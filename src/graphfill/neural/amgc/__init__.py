"""AMGC (Tu et al., AAAI 2024). Only `estimator` and `settings` can be imported without PyTorch."""
