"""load_inline, with the stand-in for torch/extension.h."""

import re

import pytest

import gpulab

torch = pytest.importorskip("torch", reason="torch is not installed")

from torch.utils import cpp_extension  # noqa: E402

CUDA = r"""#include <c10/cuda/CUDAException.h>
__constant__ float factor;
template <class T> using Matrix = torch::PackedTensorAccessor32<T, 2, torch::RestrictPtrTraits>;

template <class T> __global__ void scale_rows(const Matrix<T> x, Matrix<T> out) {
    if (threadIdx.x < x.size(1)) out[blockIdx.x][threadIdx.x] = x[blockIdx.x][threadIdx.x] * factor;
}
__global__ void count_up(float* x, long step) { x[threadIdx.x * step] += 1; }

void set_factor(float value) { cudaMemcpyToSymbol(factor, &value, sizeof value); }

torch::Tensor scale(const torch::Tensor& x) {
    TORCH_CHECK(x.device().is_cuda(), "x must be a CUDA tensor, not on ", x.device());
    auto out = torch::empty({x.size(0), x.size(-1)}, x.options());
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "scale", [&] {
        scale_rows<scalar_t><<<x.size(0), 32, 0, at::cuda::getCurrentCUDAStream()>>>(
            x.packed_accessor32<scalar_t, 2, torch::RestrictPtrTraits>(),
            out.packed_accessor32<scalar_t, 2, torch::RestrictPtrTraits>());
    });
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return out;
}

torch::Tensor count(torch::Tensor x, int64_t step) {
    count_up<<<1, 32>>>(x.data_ptr<float>(), step);
    return x;
}
"""
CPP = """
void set_factor(float value);
torch::Tensor scale(const torch::Tensor& x);
torch::Tensor count(torch::Tensor x, int64_t step);

std::tuple<std::vector<torch::Tensor>, std::string, double> others(torch::Tensor x, std::optional<std::string> text) {
    int rows = x.size(0);
    auto host = x.cpu();
    std::cout << host.sizes() << host.accessor<float, 2>()[1][0] << std::endl;
    auto sevens = torch::full({rows, 1}, 7, torch::dtype(torch::kInt32).device(torch::kCUDA));
    return {{x.t(), x.t().reshape({-1}), torch::zeros_like(x), x.clone(), sevens}, text.value_or("none"),
            torch::ones({1}, x.options()).item<float>()};
}
"""


@pytest.fixture(scope="module")
def extension():
    with gpulab.emulate():
        functions = ["set_factor", "scale", "count", "others"]
        return cpp_extension.load_inline("lab", CPP, [CUDA], functions=functions, extra_cuda_cflags=["-O2 -lineinfo"])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16, torch.bfloat16])
def test_dispatch_accessors_strides_and_state_between_calls(extension, dtype):
    with gpulab.emulate(check=True) as gpu:
        x = torch.rand(20, 6, device="cuda").to(dtype).T[1:]
        extension.set_factor(2)
        out = extension.scale(x)
        assert out.is_cuda and torch.equal(out, 2 * x) and len(gpu.launches) == 1 and not gpu.mistakes


def test_host_code_and_the_kinds_of_value(extension, capsys):
    with gpulab.emulate():
        x = torch.arange(6.0, device="cuda").view(2, 3)
        (view, flat, zeros, twin, sevens), text, one = extension.others(x, "é")
        assert (text, one, extension.others(x, None)[1]) == ("é", 1, "none")
        assert flat.tolist() == [0, 3, 1, 4, 2, 5] and torch.equal(zeros, 0 * x) and torch.equal(twin, x)
        assert view.data_ptr() == x.data_ptr() != twin.data_ptr() and torch.equal(view, x.T)
        assert sevens.tolist() == [[7], [7]] and sevens.dtype == torch.int32 and sevens.is_cuda
    assert "[2, 3]3\n" in capsys.readouterr().out


def test_findings_profiles_and_events(extension):
    with gpulab.emulate(check=True, profile=True) as gpu:
        x, (start, end) = torch.zeros(32, device="cuda"), (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        assert extension.count(x, 1) is x and (x == 1).all()
        end.record()
        assert 0 <= start.elapsed_time(end) - gpu.profiles[0].seconds * 1e3 < 0.01
        assert [each.line for each in gpu.profiles[0].lines if each.global_sectors] == [8]
        extension.count(x, 0)
        extension.count(x, 2)
    assert {(each.kind, each.where) for each in gpu.mistakes} == {("race", "cuda.cu:8"), ("out_of_bounds", "cuda.cu:8")}


def test_errors_and_carrying_on_after_them(extension):
    with gpulab.emulate():
        x = torch.zeros(32, device="cuda")
        for call, error, words in [
            (lambda: extension.scale(x.cpu()), RuntimeError, "must be a CUDA tensor, not on cpu"),
            (lambda: extension.scale(x.int()), RuntimeError, "not implemented for 'Int'"),
            (lambda: extension.count(x.double(), 1), RuntimeError, "expected scalar type Float but found Double"),
            (lambda: extension.count(x), TypeError, "takes 2 arguments, not 1"),
            (lambda: extension.count(x, 1.5), TypeError, "expected an int"),
            (lambda: extension.count(x, 2**28), gpulab.KernelError, "out of bounds"),
        ]:
            with pytest.raises(error, match=words):
                call()
        assert (extension.count(x, 1) == 1).all()


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("x.sum()", "sum"),
        ("torch::matmul(x, x)", "matmul"),
        ("x + x", "arithmetic on tensors"),
        ("x[0]", "indexing of tensors"),
        ("x.to(torch::kInt)", "to(dtype)"),
    ],
)
def test_the_rest_of_torch_is_refused_by_name(body, named):
    words = re.escape(f"main.cpp:2: gpulab's stand-in for torch/extension.h has no {named}")
    with gpulab.emulate(), pytest.raises(gpulab.Unsupported, match=words):
        cpp_extension.load_inline("lab", f"\ntorch::Tensor f(torch::Tensor x) {{ return {body}; }}", functions="f")


def test_load_takes_files_and_refuses_other_headers(tmp_path):
    source = 'PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("half", [](double x) { return x / 2; }); }'
    (tmp_path / "lab.cpp").write_text(source)
    (tmp_path / "other.cpp").write_text(f"#include <ATen/Parallel.h>\n{source}")
    with gpulab.emulate():
        assert cpp_extension.load("lab", [tmp_path / "lab.cpp"], extra_cflags=["-O3", "-Wall"]).half(3) == 1.5
        with pytest.raises(gpulab.Unsupported, match=r"other.cpp:1: .* has no <ATen/Parallel.h>"):
            cpp_extension.load("lab", [tmp_path / "other.cpp"])
