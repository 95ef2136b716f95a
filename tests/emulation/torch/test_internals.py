"""Fails when torch moves a private name that gpulab/emulation/torch/internals.py uses."""

import pytest

import gpulab

torch = pytest.importorskip("torch", reason="torch is not installed")

from gpulab.emulation.torch import internals  # noqa: E402


def test_the_default_device():
    with gpulab.emulate(), torch.device("cuda"):
        assert torch.ones(1).is_cuda and not torch.ones(1, device="cpu").is_cuda
    with gpulab.emulate():
        torch.set_default_device("cuda")
        try:
            assert torch.ones(1).is_cuda
        finally:
            torch.set_default_device(None)


def test_modules_read_their_device_with_this():
    assert internals.only_names_a_device(torch._C._nn._parse_to)


def test_a_custom_backward_can_be_wrapped():
    class Same(torch.autograd.Function):
        forward = backward = staticmethod(lambda context, x: x.clone())

    x = torch.ones((), requires_grad=True)
    with internals.around_custom_backward(lambda backward, gradient: 3 * backward(gradient)):
        Same.apply(x).backward()
    assert x.grad == 3


def test_an_old_version_is_refused():
    assert "2.6 and later, and this is 2.5.1+cpu" in internals.refusal_of("2.5.1+cpu")
    assert not internals.refusal_of(torch.__version__)
