"""Take PyTorch tensors, without importing that library."""

from typing import Any

from scipy import sparse


def from_tensor(tensor: Any) -> Any:
    """A PyTorch tensor as a NumPy or SciPy array; anything else as it is."""
    if hasattr(tensor, "to_torch_sparse_coo_tensor"):
        tensor = tensor.to_torch_sparse_coo_tensor()
    if not hasattr(tensor, "detach"):
        return tensor
    tensor = tensor.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    if str(tensor.layout) == "torch.strided":
        return tensor.numpy()
    tensor = tensor.to_sparse_coo().coalesce()
    return sparse.csr_array(
        (tensor.values().numpy(), tuple(tensor.indices().numpy())), shape=tuple(tensor.shape)
    )
