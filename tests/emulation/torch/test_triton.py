"""Triton scripts that were written for a real GPU."""

import json
import math

import pytest

import gpulab
from gpulab.cli import main

triton = pytest.importorskip("triton", reason="Triton is not installed")
torch = pytest.importorskip("torch", reason="torch is not installed")
tl = triton.language

SCRIPT = """\
import sys, torch, triton, triton.language as tl
DEVICE = triton.runtime.driver.active.get_active_torch_device()

@triton.jit
def twice(x, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, 2 * tl.load(x + at), mask=at < n)

x = torch.arange(int(sys.argv[1]), device=DEVICE, dtype=torch.bfloat16)
out = torch.empty_like(x)
assert out.device == DEVICE
twice[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](x, out, x.numel(), BLOCK=64)
print(torch.equal(out, 2 * x))
"""


@pytest.fixture
def script(tmp_path, limits):
    (tmp_path / "lab.py").write_text(SCRIPT)
    return str(tmp_path / "lab.py")


def test_commands(script, capsys):
    assert main(["check", script, "--", "128"]) == main(["run", script, "--", "0"]) == 0
    assert capsys.readouterr().out == "True\nTrue\n"
    assert main(["check", script, "--", "100"]) == 1
    assert "lab.py:7: error: In twice, launched at lab.py:12: On line 7, program 1" in capsys.readouterr().err
    assert main(["profile", "--json", script, "--", "128"]) == 0
    assert [each["kernel"] for each in json.loads(capsys.readouterr().out)["launches"]] == ["twice"]


@triton.jit
def square(x, gradient, out, n, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK > 1)
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at, at < n)
    tl.store(out + at, value * value if gradient is None else 2 * value * tl.load(gradient + at, at < n), at < n)


def test_autotuning_and_benchmarks_use_simulated_time(capsys):
    configurations = [triton.Config({"BLOCK": size}, num_warps=1) for size in (1, 2, 256)]
    tuned = triton.autotune(configurations, key=["n"])(square)
    with gpulab.emulate(profile=True) as gpu:
        x, out = torch.rand(2, 2**16, device="cuda")

        def launch():
            tuned[lambda meta: (len(x) // meta["BLOCK"],)](x, None, out, len(x))

        times = [triton.testing.do_bench(launch), *triton.testing.do_bench(launch, quantiles=[0.5, 0.8])]
        assert tuned.best_config.kwargs == {"BLOCK": 256} and len(gpu.launches) == 2 and torch.equal(out, x * x)
        assert times == pytest.approx([gpu.profiles[0].seconds * 1e3] * 3, rel=0.1) and not gpu.profiles[1].warm
        assert math.isnan(triton.testing.do_bench(lambda: x * x))
    assert "cannot time torch's own operations" in capsys.readouterr().err


class Square(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        square[(1,)](x, None, out := torch.empty_like(x), len(x), BLOCK=64)
        return out

    @staticmethod
    def backward(context, gradient):
        (x,) = context.saved_tensors
        assert gradient.is_cuda
        square[(1,)](x, gradient.contiguous(), out := torch.empty(len(x), device="cuda"), len(x), BLOCK=64)
        return out


def test_a_backward_pass():
    with gpulab.emulate(check=True) as gpu:
        x = torch.rand(50, device="cuda", requires_grad=True)
        Square.apply(x).sum().backward()
        assert torch.equal(x.grad, 2 * x) and x.grad.is_cuda
    assert len(gpu.launches) == 2 and not gpu.mistakes


@triton.jit
def copy_tile(source, target):
    target.store([0, 0], source.load([8, 0]) + 1)


def test_tensor_descriptors():
    from triton.tools.tensor_descriptor import TensorDescriptor

    with gpulab.emulate(check=True, profile=True) as gpu:
        x, out = torch.rand(12, 16, device="cuda"), torch.zeros(8, 16, device="cuda")
        copy_tile[(1,)](*(TensorDescriptor.from_tensor(each, [8, 16]) for each in (x, out)))
        assert torch.equal(out[:4], x[8:] + 1) and (out[4:] == 1).all()
    assert "TMA" in gpu.profiles[0].caveats[0] and not gpu.mistakes
