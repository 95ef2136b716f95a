"""A report can show the PTX beside each line of the source."""

import numpy as np

import gpulab

SOURCE = """__device__ __noinline__ float halve(float x) { return x / 2; }
__global__ void k(float* x, int n) {  // <b>bold</b>
    float sum = 0;
    for (int i = 0; i < 40; ++i) sum += x[32 * i];
#pragma unroll 1
    for (int i = 0; i < n; ++i) sum = halve(sum);
    x[threadIdx.x] = sum;
}"""


def profile():
    return gpulab.Kernel(SOURCE).profile(1, 32, [np.zeros(2048, np.float32), 3])


def test_each_line_has_its_own_instructions_whole_and_every_branch_its_label():
    ptx = profile().ptx
    assert sum(text.startswith("ld.global") for text in ptx[4]) == 40
    assert any(text.startswith("mul.f32") for text in ptx[1])
    assert any(text.startswith("st.global") for text in ptx[7])
    (call,) = (text for text in ptx[6] if text.startswith("call"))
    assert "halve" in call and call.endswith(";")
    texts = [text for each in ptx.values() for text in each]
    targets = {text.split()[-1].replace(";", ":") for text in texts if " bra " in text}
    assert targets and targets <= set(texts)


def test_the_report_shows_it_only_on_request_and_folds_a_long_line(tmp_path):
    plain, with_ptx = profile().report(), profile().report(ptx=True)
    assert "ld.global" not in repr(plain)
    assert repr(with_ptx).count("ld.global") == with_ptx.html().count("ld.global") == 40
    assert " more</summary>" in with_ptx.html()
    assert "<b>bold" not in with_ptx.html()
    with_ptx.save(tmp_path / "report.svg")
    assert (tmp_path / "report.svg").stat().st_size
