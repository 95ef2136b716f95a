import numpy as np
import pytest

import gpulab

SOURCE = """__global__ void halves(const float* in, float* out, int stride) {
    __shared__ float s[40 * 32];
    int t = threadIdx.x;
    const float* mine = in + blockIdx.x + t * stride;
    float x = *mine;
    if (t % 2)
        x = -x;
    s[t * stride] = x;
    for (int k = 0; k < t % 3; k++)
        out[t] += k;
}"""


def steps(stride=1, size=2000, **options):
    args = [np.arange(size, dtype=np.float32), np.zeros(40, np.float32), stride]
    walked = gpulab.Kernel(SOURCE).steps((2, 2), 40, args, **options)
    assert not args[1].any()
    return walked


def on_line(walked, line):
    return [step for step in walked if step.line == line]


def test_masks_and_values_follow_the_source():
    walked = steps(block_index=(1, 1))
    assert [step.line for step in walked] == [1, 3, 4, 5, 6, 7, 8, 9, 10, 9, 10, 9, 11]
    (negated,) = on_line(walked, 7)
    assert negated.mask == (False, True) * 16
    assert negated.changed == ("x",) and negated.values["x"][:4] == (1, -2, 3, -4)
    assert negated.values["mine"][2] == "&in[3]" and "k" not in negated.values
    assert [sum(step.mask) for step in on_line(walked, 10)] == [21, 10]


def test_a_partial_warp():
    walked = steps(warp=1)
    assert walked.threads[6:10] == ("38", "39", None, None)
    assert walked[1].values["t"][6:10] == (38, 39, None, None)


@pytest.mark.parametrize(
    ("stride", "sectors", "wavefronts"), [(0, 1, 1), (1, 4, 1), (2, 8, 2), (8, 32, 8), (31, 32, 1)]
)
def test_sectors_and_banks(stride, sectors, wavefronts):
    walked = steps(stride)
    (load,), (store,) = on_line(walked, 5)[0].accesses, on_line(walked, 8)[0].accesses
    assert (len(load.sectors), store.wavefronts) == (sectors, wavefronts)
    assert (load.elements[3], store.banks[3]) == (f"in[{3 * stride}]", 3 * stride % 32)


def test_wide_words_are_four_wavefronts_without_a_conflict():
    source = """__global__ void wide_words(const float4* in, float4* out) {
        __shared__ float4 s[32];
        s[threadIdx.x] = in[threadIdx.x];
        __syncthreads();
        out[threadIdx.x] = s[31 - threadIdx.x];
    }"""
    walked = gpulab.Kernel(source).steps(1, 32, list(np.zeros((2, 128), np.float32)))
    shared = [access.summary for step in walked for access in step.accesses if access.space == "shared"]
    assert shared == [f"32 lanes {verb} s: 4 wavefronts, no bank conflict." for verb in ("write", "read")]


def test_a_walk_ends_at_a_fault_or_at_the_limit():
    faulty, short = steps(size=10), steps(limit=3)
    assert faulty[-1].line == 5 and "in[10]" in faulty.error and not faulty.truncated
    assert len(short) == 3 and short.truncated and short.error is None


@pytest.mark.parametrize("options", [{"warp": 2}, {"block_index": 4}, {"block_index": (0, 2)}, {"limit": 0}])
def test_a_warp_that_does_not_exist(options):
    with pytest.raises(gpulab.LaunchError, match=next(iter(options))):
        steps(**options)
