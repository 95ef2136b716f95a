"""Arrays of other libraries, as NumPy arrays that share their memory and have their strides."""

import sys
from typing import Any

from gpulab.errors import LaunchError


def as_array(value: Any) -> Any:
    """A torch tensor or an emulated device array becomes a NumPy view. Anything else stays as it is."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(value, torch.Tensor):
        return getattr(value, "_gpulab_array", value)
    if value.device.type != "cpu" or value.layout != torch.strided:
        raise LaunchError("gpulab takes dense tensors that are on the CPU. Pass tensor.cpu().to_dense().")
    tensor = value.detach()
    if tensor.dtype == torch.bfloat16 or (tensor.is_floating_point() and tensor.element_size() == 1):
        tensor = tensor.view(torch.int16 if tensor.element_size() == 2 else torch.int8)  # NumPy has no such floats
    return tensor.numpy()
