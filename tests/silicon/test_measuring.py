"""Measuring, as far as it can be tried with no GPU."""

import shutil
import string
import sys
from pathlib import Path

import numpy as np
import pytest

import gpulab
from gpulab import cli, silicon
from gpulab.silicon import ncu, nvcc, parameters

SOURCE = "__global__ void add(float* a, int amount) { a[threadIdx.x] += amount; }"


@pytest.fixture
def no_tools(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)


@pytest.fixture
def cupy(monkeypatch, tmp_path, no_tools):
    shutil.copy(Path(__file__).with_name("cupy_without_a_gpu.py"), tmp_path / "cupy.py")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "cupy", raising=False)
    yield __import__("cupy")
    del sys.modules["cupy"]


def test_with_nothing_it_names_all_that_is_missing(monkeypatch, no_tools, capsys, tmp_path):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(gpulab.MeasureError, match=r"pip install cupy.*No NVIDIA GPU"):
        gpulab.measure(SOURCE, 1, 32, [np.zeros(32, np.float32), 1])
    assert cli.main(["measure", "-o", str(tmp_path / "card.jsonl")]) == 1
    assert "CuPy" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_with_cupy_but_no_gpu_it_says_so(cupy):
    cupy.cuda.runtime.getDeviceProperties.side_effect = RuntimeError("cudaErrorNoDevice")
    with pytest.raises(gpulab.MeasureError, match=r"finds no usable NVIDIA GPU \(cudaErrorNoDevice"):
        gpulab.measure(SOURCE, 1, 32, [])


def test_without_ncu_events_give_the_time_and_it_can_be_overlaid(cupy, tmp_path, monkeypatch):
    kernel, array = gpulab.Kernel(SOURCE), np.ones(32, np.float32)
    with pytest.warns(UserWarning, match="no `ncu`"):
        measured = gpulab.measure(kernel, 1, 32, [array, 2])
    assert (measured.microseconds, measured.sums, measured.counters, array.sum()) == (10, [96], {}, 32)
    measured.save(tmp_path / "card.jsonl")
    monkeypatch.setenv("GPULAB_MEASUREMENTS", str(tmp_path / "card.jsonl"))
    assert silicon.find_overlaid(kernel, 1, 32, [array, 2]) == [measured]
    assert silicon.find_overlaid(kernel, 1, 32, [array, 3]) == []


def test_an_array_of_the_wrong_type_is_refused_before_the_gpu_misreads_it(cupy):
    with pytest.raises(gpulab.LaunchError, match="float32"):
        gpulab.measure(SOURCE, 1, 32, [np.zeros(32), 1])


def test_the_table_of_parameters_compiles_whatever_the_users_macros_are():
    launch = silicon.Launch(id="add", kernel="add", source=SOURCE, grid=(1,), block=(32,), args=())
    macros = dict.fromkeys([*string.ascii_uppercase, "letter", "pairs"], 3)
    table = gpulab.Kernel(nvcc.source_with_table(launch), defines=macros).variables["gpulab_parameters"]
    assert np.frombuffer(table.tobytes(), np.int32).tolist() == [ord("P"), 8, ord("O"), 4, 0, 0]


def test_a_launch_that_fails_does_not_harm_the_next(cupy):
    def launch(amount):
        args = [{"dtype": "float32", "size": 32, "fill": "zeros"}, {"dtype": "int32", "value": amount}]
        return silicon.Launch(id=f"add/{amount}", kernel="add", source=SOURCE, grid=(1,), block=(32,), args=args)

    first, fault, crash, last = silicon.measure_all([*map(launch, (1, cupy.FAULT, cupy.CRASH, 2))], counters=False)
    assert (first.sums, last.sums) == ([32], [64])
    assert (type(fault), type(crash)) == (gpulab.KernelError, gpulab.MeasureError)


def test_ncus_log_is_read():
    """The log is of vector_add/n=16777216,block=256 on an H200."""
    (figures,) = ncu.parse(Path(__file__).with_name("ncu_vector_add.csv").read_text())
    shipped = next(m for m in silicon.measured("course", "H200") if m.launch.id == "vector_add/n=16777216,block=256")
    assert figures["microseconds"] == pytest.approx(shipped.microseconds, rel=0.03)
    assert figures["stalls"]["long_scoreboard"] == pytest.approx(shipped.stalls["long_scoreboard"], rel=0.1)
    assert figures["counters"]["l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"] == 2 * 16777216 * 4 / 32
    assert figures["counters"].keys() > shipped.counters.keys()


def test_separators_and_missing_metrics_in_ncus_log():
    log = f'==PROF== Connected\n"ID","{ncu.DURATION}","dram__bytes_read.sum"\n"","ns","byte"\n'
    log += '"0","1,500","n/a"\n"1","n/a","7"\n'
    assert ncu.parse(log) == [{"microseconds": 1.5, "stalls": {}, "counters": {}}, {}]


def test_ncu_without_permission_is_explained():
    assert "administrator" in ncu.complaint("==ERROR== ERR_NVGPUCTRPERM - no permission")


def test_spills_are_the_kernels_own():
    log = "".join(
        f"ptxas info    : Function properties for {name}\n    8 bytes stack frame, {n} bytes spill stores, "
        f"{n + 4} bytes spill loads\n"
        for name, n in (("_Z1fv_helper", 0), ("_Z1fv", 504))
    )
    assert nvcc.spills(log, "_Z1fv") == {"spill_store_bytes": 504, "spill_load_bytes": 508}


@pytest.mark.parametrize(
    ("value", "parameter", "passed"),
    [
        (np.float64(0.5), ("F", 4), np.float32(0.5)),
        (np.int64(3), ("F", 8), np.float64(3)),
        (np.int64(-1), ("O", 4), np.int32(-1)),
        (np.True_, ("O", 1), np.uint8(1)),
        (np.float64(0.5), ("O", 2), np.float16(0.5)),
    ],
)
def test_numbers_take_the_parameters_type(value, parameter, passed):
    assert parameters.fit([value], [parameter])[0].tobytes() == passed.tobytes()


@pytest.mark.parametrize(
    ("values", "parameter", "words"),
    [
        ([], ("P", 8), "takes 1 arguments"),
        ([np.int64(1)], ("P", 8), "pass an array"),
        ([np.zeros(4)], ("O", 4), "pass a number"),
        ([np.int64(2**40)], ("O", 4), "does not fit"),
        ([np.float64(1.5)], ("O", 4), "is an integer"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(values, parameter, words):
    with pytest.raises(gpulab.LaunchError, match=words):
        parameters.fit(values, [parameter])
