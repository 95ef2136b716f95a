"""Every name of torch's that it does not document. tests/emulation/torch/test_internals.py fails when one moves."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch

import torch

OLDEST = (2, 6)


def refusal_of(version: str) -> str:
    if tuple(map(int, version.split(".")[:2])) >= OLDEST:
        return ""
    return f"gpulab works with torch {OLDEST[0]}.{OLDEST[1]} and later, and this is {version}: pip install -U torch"


def is_asked_by_a_library() -> bool:
    """Whether the caller's caller is torch or gpulab, which must be told the truth: they work on the CPU."""
    frame = sys._getframe(2)
    while frame.f_code.co_name == "__torch_function__" and frame.f_back:  # another mode, which only passes it on
        frame = frame.f_back
    return frame.f_globals.get("__name__", "").partition(".")[0] in ("torch", "gpulab")


def only_names_a_device(function: object) -> bool:
    return function is torch.device or function is torch._C._nn._parse_to


def default_device_for(function: object) -> torch.device | None:
    """What `torch.set_default_device` or `with torch.device(...)` has chosen, if it applies to the function."""
    from torch.utils import _device

    return _device.CURRENT_DEVICE if _device.CURRENT_DEVICE and function in _device._device_constructors() else None


def around_custom_backward(wrapper: Callable[..., Any]) -> AbstractContextManager[object]:
    """An autograd.Function's backward becomes `wrapper(backward, *gradients)`."""
    node = torch.autograd.function.BackwardCFunction
    apply = node.apply
    return patch.object(node, "apply", lambda self, *gradients: wrapper(apply.__get__(self), *gradients))
