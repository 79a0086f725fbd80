"""SAGA. Only `estimator` can be imported without PyTorch."""
