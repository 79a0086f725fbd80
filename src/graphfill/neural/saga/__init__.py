"""SAGA. Only `estimator` and `settings` can be imported without PyTorch."""
