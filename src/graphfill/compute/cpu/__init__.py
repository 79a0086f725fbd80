"""The back end for one machine's processors, on NumPy, SciPy and Numba."""
