"""The stages of the default imputer. Each is a record with `fit` and `predict`."""
