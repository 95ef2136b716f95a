"""device="cuda". Such a tensor is on the CPU, but its storage is marked, and so is that of all computed from it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from typing import Any
from unittest.mock import patch

import torch
from torch import Generator, Tensor
from torch.overrides import TorchFunctionMode

from gpulab.emulation.session import current
from gpulab.emulation.stopwatch import note_untimed_work
from gpulab.emulation.torch import cuda, internals
from gpulab.host.notices import say

MARK = "is_on_gpulabs_gpu"
GPU = torch.device("cuda", 0)
ANSWERS = {
    Tensor.device.__get__: GPU,
    Tensor.is_cuda.__get__: True,
    Tensor.is_cpu.__get__: False,
    Tensor.get_device: 0,
}
BACKWARD = (Tensor.backward, torch.autograd.backward, torch.autograd.grad)
# On 16-bit floats a GPU keeps these operations' sums in float32. The CPU does not, and would fail a script's own test.
SUMMED_IN_FLOAT32 = (torch.nn.functional.layer_norm, torch.layer_norm)
FREE = ("empty", "__get__", "requires_grad_")  # parts of the names of operations that launch nothing on a GPU


def install(patches: ExitStack) -> None:
    if refusal := internals.refusal_of(torch.__version__):
        say(f"note: {refusal}")
        return
    mode = patches.enter_context(_OnGpu())
    patches.enter_context(internals.around_custom_backward(mode.run_backward))
    patches.enter_context(cuda.standing_in())
    patches.enter_context(patch.object(torch, "Generator", _Generator))


def _storage(tensor: Tensor) -> object:
    with suppress(RuntimeError):  # a sparse tensor has none
        return tensor.untyped_storage()
    return None


def is_on_gpu(tensor: Tensor) -> bool:
    return hasattr(_storage(tensor), MARK)


def put_on_gpu(tensor: Tensor) -> None:
    if (storage := _storage(tensor)) is not None:
        setattr(storage, MARK, True)


def _tensors_in(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list) and value and not isinstance(value[0], int | float):
        yield from (tensor for part in value for tensor in _tensors_in(part))


def _widened(value: object) -> object:
    return value.float() if isinstance(value, Tensor) else value


def _names_the_gpu(device: object) -> bool:
    if not isinstance(device, int) and torch.device(device).type != "cuda":
        return False
    cuda.require_device(device)
    return True


class _LikeGenerator(type):
    """Of all that takes a device, only a Generator is made without the mode below."""

    def __call__(cls, device: object = "cpu") -> Generator:
        return Generator("cpu" if _names_the_gpu(device) else device)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Generator)

    def __getattr__(cls, name: str) -> object:
        return getattr(Generator, name)


class _Generator(metaclass=_LikeGenerator):
    pass


class _OnGpu(TorchFunctionMode):
    """torch hands every operation to this, and switches it off meanwhile."""

    def __init__(self) -> None:
        super().__init__()
        self._is_in_backward = False  # of something that is on the GPU

    def __torch_function__(
        self, function: Callable[..., Any], types: object, args: tuple[Any, ...] = (), named: Any = None
    ) -> object:
        named = dict(named or {})
        if function in ANSWERS and is_on_gpu(args[0]) and not internals.is_asked_by_a_library():
            return ANSWERS[function]
        if internals.only_names_a_device(function):
            return function(*args, **named)
        if function is Tensor.pin_memory:
            return args[0].clone()
        if named.get("pin_memory"):
            named["pin_memory"] = False
        inputs = list(_tensors_in([None, *args, *named.values()]))
        function, args, to_gpu = _for_the_cpu(function, args, named)
        if function in BACKWARD and any(map(is_on_gpu, inputs)):
            return self._backward(function, args, named)
        if function in SUMMED_IN_FLOAT32 and is_on_gpu(inputs[0]) and inputs[0].element_size() == 2:
            result = function(*map(_widened, args), **{name: _widened(each) for name, each in named.items()})
            result = result.to(inputs[0].dtype)
        else:
            result = function(*args, **named)
        if to_gpu is not None and isinstance(result, Tensor):
            result = _moved(result, inputs, to_gpu)
        if to_gpu or (to_gpu is None and any(map(is_on_gpu, inputs))):
            _mark_results(result, inputs, getattr(function, "__name__", ""), is_copy=function is Tensor.to)
        return result

    def _backward(self, function: Callable[..., Any], args: tuple[Any, ...], named: dict[str, Any]) -> object:
        outer, self._is_in_backward = self._is_in_backward, True
        try:
            gradients = function(*args, **named)
        finally:
            self._is_in_backward = outer
        for gradient in (each for each in gradients or () if each is not None):
            put_on_gpu(gradient)
        note_untimed_work()
        return gradients

    def run_backward(self, backward: Callable[..., object], *gradients: object) -> object:
        """The user's own, which torch calls while this mode is switched off."""
        if not self._is_in_backward:
            return backward(*gradients)
        for gradient in _tensors_in([None, *gradients]):
            put_on_gpu(gradient)
        with self:
            return backward(*gradients)


def _for_the_cpu(
    function: Callable[..., Any], args: tuple[Any, ...], named: dict[str, Any]
) -> tuple[Callable[..., Any], tuple[Any, ...], bool | None]:
    """The call with the CPU in place of the GPU, and whether it asks for the GPU. None if it names no device."""
    if function is Tensor.cuda or function is Tensor.cpu:
        index = (*args[1:], named.pop("device", None))[0]
        return Tensor.to, (args[0], "cpu"), function is Tensor.cuda and _names_the_gpu(index or 0)
    if function is Tensor.type_as or (function is Tensor.to and len(args) > 1):
        if isinstance(args[-1 if function is Tensor.type_as else 1], Tensor):
            return function, args, is_on_gpu(args[1]) if len(args) > 1 else None
        if isinstance(args[1], str | int | torch.device):
            to_gpu = _names_the_gpu(args[1])
            return function, (args[0], "cpu" if to_gpu else args[1], *args[2:]), to_gpu
    device = internals.default_device_for(function) if named.get("device") is None else named["device"]
    if device is None:
        return function, args, None
    if to_gpu := _names_the_gpu(device):
        named["device"] = "cpu"
    return function, args, to_gpu


def _moved(result: Tensor, inputs: list[Tensor], to_gpu: bool) -> Tensor:
    """A tensor that changes sides is a copy, as is one of a NumPy array. torch would have shared the memory."""
    if not inputs:
        is_borrowed = _storage(result) is not None and not result.untyped_storage().resizable()
        return result.clone() if to_gpu and is_borrowed else result
    if is_on_gpu(inputs[0]) == to_gpu:
        return result
    if _storage(result) is _storage(inputs[0]):
        current().copy(result.numel() * result.element_size(), "to_device" if to_gpu else "to_host")
        return result.clone()
    return result


def _mark_results(result: object, inputs: list[Tensor], name: str, *, is_copy: bool) -> None:
    """Views, and what is written in place, stay on the side where they are."""
    known = {id(_storage(each)) for each in inputs}
    new = [each for each in _tensors_in(result) if id(_storage(each)) not in known]
    for tensor in new:
        put_on_gpu(tensor)
    is_in_place = name.endswith("_") and not name.endswith("__")
    if (new or is_in_place) and not is_copy and not any(part in name for part in FREE):
        note_untimed_work()
