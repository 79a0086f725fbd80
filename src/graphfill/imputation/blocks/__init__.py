"""The linear model that fills wide matrices and wide blocks of columns."""
