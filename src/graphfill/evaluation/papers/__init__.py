"""The experiments of the AMGC and SAGA papers."""
