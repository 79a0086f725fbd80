"""The back end for a CUDA device, on PyTorch."""
