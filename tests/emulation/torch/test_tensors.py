"""device="cuda" and torch.cuda, on a build of torch that has neither."""

import copy
import math

import numpy as np
import pytest

import gpulab

torch = pytest.importorskip("torch", reason="torch is not installed")


@pytest.fixture(autouse=True)
def gpu():
    with gpulab.emulate("A100") as emulation:
        yield emulation


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(3, device="cuda"),
        lambda: torch.tensor([1.0, 1, 1], device=torch.device("cuda:0")),
        lambda: torch.ones(3).cuda(),
        lambda: torch.ones(3, pin_memory=True).pin_memory().to(0, non_blocking=True),
        lambda: torch.ones(3).to("cuda", torch.float16),
        lambda: torch.ones(3).to(device="cuda").double(),
        lambda: torch.ones(3).to(torch.zeros(1, device="cuda")),
        lambda: torch.ones(3).type_as(torch.zeros(1, device="cuda")),
        lambda: torch.ones_like(torch.empty(3), device="cuda"),
        lambda: torch.cat([torch.zeros(2, device="cuda")] * 2)[1:].exp(),
        lambda: copy.deepcopy(torch.ones(3, device="cuda")),
        lambda: torch.nn.LayerNorm(3).to(device="cuda").weight,
        lambda: torch.nn.LayerNorm(3).cuda().weight,
    ],
)
def test_ways_to_the_gpu_and_back(make):
    x = make()
    assert x.is_cuda and x.device == torch.device("cuda:0") and x.tolist() == [1, 1, 1]
    assert x.cpu().device.type == "cpu" and not x.to("cpu").is_cuda and x.is_cuda


def test_changing_sides_copies():
    array = np.zeros(3, np.float32)
    host = torch.from_numpy(array)
    moved, wrapped = host.cuda(), torch.as_tensor(array, device="cuda")
    moved += 1
    wrapped += 1
    moved.cpu().zero_()
    assert not array.any() and moved.cuda() is moved and moved.all()
    assert not host.copy_(moved).is_cuda and array.all()


def test_a_generator():
    first, second = (torch.Generator(device="cuda").manual_seed(1) for _ in range(2))
    assert isinstance(first, torch.Generator)
    assert torch.equal(*(torch.rand(4, device="cuda", generator=each) for each in (first, second)))


def test_training_and_printing_work():
    model = torch.nn.Linear(2, 1, device="cuda")
    optimizer, before = torch.optim.Adam(model.parameters()), model.bias.item()
    model(torch.ones(4, 2, device="cuda")).sum().backward()
    optimizer.step()
    assert model.bias.item() < before and "tensor" in repr(model.bias.grad)


def test_layer_norm_of_halves_sums_in_float32_as_on_a_gpu():
    x = torch.rand(4001, 8, device="cuda").half()
    weight, bias = (torch.ones(8, device="cuda").half().requires_grad_() for _ in range(2))
    y = torch.nn.functional.layer_norm(x, (8,), weight, bias)
    y.backward(x)
    assert y.dtype == torch.float16 and y.is_cuda and torch.equal(bias.grad, x.double().sum(0).half())


def test_events_count_kernels_and_copies_and_say_what_they_leave_out(capsys):
    first, second, third = (torch.cuda.Event(enable_timing=True) for _ in range(3))
    first.record()
    x = torch.zeros(2**22).cuda()
    second.record()
    x.exp()
    third.record()
    torch.cuda.synchronize()
    assert 0.5 < first.elapsed_time(second) < 5 and not capsys.readouterr().err
    assert math.isnan(second.elapsed_time(third)) and "torch's own operations" in capsys.readouterr().err


def test_the_device_and_what_is_refused(gpu):
    assert torch.cuda.is_available() and torch.cuda.get_device_capability() == (8, 0)
    assert torch.cuda.get_device_properties(0).multi_processor_count == 108
    for name in ("Stream", "CUDAGraph", "max_memory_allocated"):
        with pytest.raises(gpulab.Unsupported, match=f"has no {name}"):
            getattr(torch.cuda, name)()
    with pytest.raises(gpulab.Unsupported, match="no cuda:1"):
        torch.ones(1, device="cuda:1")
    x = torch.ones(1, device="cuda")
    gpu.stop()
    assert not x.is_cuda and torch.cuda.Event.__module__.startswith("torch")
