"""The back end for a Dask cluster."""
