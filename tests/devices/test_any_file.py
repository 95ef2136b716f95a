"""Any file gives a device that can be shown and filled with blocks, or a DeviceError."""

import contextlib

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import gpulab
from gpulab.devices.hardware import FIGURES

SEEDED = settings(max_examples=200, derandomize=True, database=None, deadline=None)
ODD_VALUES = [
    *'0 -1 1 0.5 1e-320 1e308 inf nan true [] [1] {} 1979-05-27 "" "8.6" "T4" "gpu.toml" "none.toml"'.split(),
    *[r'"\u0000.toml"', '"~nobody-at-all/a.toml"', "9" * 400, "9" * 5000, "0x" + "f" * 5000, "[" * 2000],
]
PLAIN = st.sampled_from(ODD_VALUES) | st.integers(0, 2**17).map(str)
WITH_UNIT = st.builds("{{ value = {}, unit = {} }}".format, PLAIN, st.sampled_from(['"KiB"', '"GHz"']) | PLAIN)
KEY = st.sampled_from(["like", "format", "name", "compute_capability"]) | st.sampled_from(list(FIGURES))
LINE = st.builds("{} = {}".format, KEY, PLAIN | WITH_UNIT)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("devices") / "gpu.toml"


def use(path, contents):
    path.write_bytes(contents)
    try:
        gpu = gpulab.device(path)
    except gpulab.DeviceError as error:
        assert "gpu.toml" in str(error)
    else:
        assert "sm_count" in gpu._repr_html_()
        assert "Plain division" in gpulab.occupancy(gpu, 256, 32, 1024).working()


@SEEDED
@given(lines=st.lists(LINE, max_size=3))
@example(lines=[r'like = "\u0000.toml"'])
@example(lines=["sm_count = 0x" + "f" * 5000])
@example(lines=["sm_count = " + "[" * 2000])
def test_any_figures(path, lines):
    use(path, "\n".join(lines).encode())


@SEEDED
@given(contents=st.binary(max_size=30) | st.text(max_size=30).map(lambda text: text.encode("utf-16")))
def test_any_bytes(path, contents):
    use(path, contents)


@SEEDED
@given(st.text(max_size=12), st.sampled_from(["", ".toml"]))
@example("~nobody-at-all/a", ".toml")
def test_any_name(name, suffix):
    with contextlib.suppress(gpulab.DeviceError):
        assert gpulab.device(name + suffix).name in gpulab.devices.DEVICE_NAMES
