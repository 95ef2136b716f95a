"""What lesson 2 says, asserted on the engine and on the measurements that it quotes."""

import numpy as np
import pytest

import gpulab
from gpulab import silicon
from gpulab.widgets import ThreadsLab, WavesLab


def figures(lab):
    return {item.label: item.value for item in lab.charts[""].items}


def test_warps_are_cut_from_each_block():
    lab = ThreadsLab(block=(256,))
    assert (figures(lab)["Grid"], figures(lab)["Warps"]) == ("4", "32")
    assert "lane 13 of warp 2 of block 2" in repr(lab)
    lab.block = (100,)
    assert (figures(lab)["Threads"], figures(lab)["Warps"]) == ("1,000", "40")


def test_the_engine_cuts_a_block_as_the_map_does():
    source = "__global__ void k(int* out) { out[threadIdx.y * 16 + threadIdx.x] = __shfl_sync(~0, threadIdx.y, 0); }"
    first_row = np.zeros((16, 16), np.int32)
    gpulab.Kernel(source).run(1, (16, 16), [first_row])
    assert (first_row == 2 * (ThreadsLab(block=(16, 16)).cover.thread_at[0, :16, :16] // 32)).all()


def test_a_grid_rounded_down_misses_elements():
    lab = ThreadsLab(spare=-1, element=999)
    assert figures(lab)["Elements missed"] == str(1000 - 3 * 256)
    assert "has no thread" in repr(lab)


def test_one_block_too_many_costs_half_a_wave():
    lab, seconds = WavesLab(), {}
    for blocks in (264, 265, 396):
        lab.blocks = blocks
        seconds[blocks] = lab.profile.seconds
    assert lab.profile.occupancy.blocks_per_sm == 2
    assert seconds[265] / seconds[264] == pytest.approx(1.5, rel=0.08)
    assert seconds[396] == pytest.approx(seconds[265], rel=0.03)


def test_the_measurements_quoted():
    real = {each.launch.id: each.microseconds for each in silicon.measured()}
    assert [round(real[f"vector_add/n={n},block=256"], 1) for n in (1024, 65536)] == [2.9, 2.9]
    assert round(real["empty/grid=1,block=32"], 1) == 2.1
    assert round(real["fma_chains/float,chains=4,grid=264,block=1024"]) == 273
    assert 132 * gpulab.occupancy("H100", 256, 16).blocks_per_sm == 1056


def test_a_launch_of_several_dimensions_is_written_with_dim3():
    assert "<<<dim3(2, 10), dim3(32, 2)>>>" in repr(ThreadsLab(block=(32, 2)))
    assert "<<<4, 256>>>" in repr(ThreadsLab(block=(256,)))
