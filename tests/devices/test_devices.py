import tomllib

import pytest

from gpulab.devices import DEVICE_NAMES, catalog, device, sources
from gpulab.devices.hardware import FIGURES
from gpulab.errors import DeviceError

EXAM = '# Für die Prüfung\nformat = 1\nname = "Exam GPU"\nlike = "T4"\nsm_count = 10\n'


@pytest.fixture
def saved(tmp_path):
    def save(content, name="exam.toml"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("name", "gb_per_s", "fp32_tflops"),
    [
        ("P100", 732, 10.6),
        ("GTX 1080 Ti", 484, 11.3),
        ("V100", 898, 15.7),
        ("T4", 320, 8.1),
        ("A100", 2039, 19.5),
        ("RTX 3090", 936, 35.6),
        ("RTX 4090", 1008, 82.6),
        ("H100", 3352, 66.9),
        ("H200", 4814, 66.9),
        ("B200", 7672, 74.4),
        ("RTX 5070", 672, 30.9),
        ("RTX 5090", 1792, 104.8),
    ],
)
def test_peaks_are_the_published_ones(name, gb_per_s, fp32_tflops):
    gpu = device(name)
    assert (round(gpu.dram_gb_per_s), round(gpu.peak_fp32_flops / 1e12, 1)) == (gb_per_s, fp32_tflops)
    assert gpu.validated == (name in ("H100", "H200"))


def test_every_shipped_figure_has_its_unit_and_a_source():
    labels = {"name", "architecture", "compute_capability", "validated"}
    for name in DEVICE_NAMES:
        assert {key for key, source in sources(name).items() if not source} == labels
    for path in catalog.DATA.glob("*.toml"):
        for key, entry in tomllib.loads(path.read_text(encoding="utf-8")).items():
            assert key in {*labels, "like"} or bool(entry.get("unit")) == bool(FIGURES[key].metadata["unit"])


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("H100", ["h100", " H100 ", "NVIDIA H100 80GB HBM3", "H100 SXM", "sm_90", "sm_90a", "9.0", 9.0]),
        ("RTX 5070", ["rtx5070", "RTX-5070", "rtx_5070", "5070", "NVIDIA GeForce RTX 5070", "sm_120", "12.0"]),
        ("RTX 3090", ["sm_86", "SM86", "8.6", "compute_86", "cc 8.6"]),
        ("V100", ["Tesla V100-SXM2-16GB"]),
        ("B200", ["sm_100", "10.0"]),
    ],
)
def test_names_are_forgiving(name, spellings):
    assert {device(spelling).name for spelling in spellings} == {name}


@pytest.mark.parametrize("name", ["H100 PCIe", "RTX 5070 Ti", "sm_52", "", None])
def test_another_gpu_is_never_taken_for_one_of_these(name):
    with pytest.raises(DeviceError, match="Choose from P100"):
        device(name)


def test_a_changed_copy_is_not_validated():
    h100 = device("H100")
    slow = h100.replace(dram_latency_cycles=2000).replace(sm_count=1)
    assert (slow.name, slow.validated, slow.dram_latency_cycles) == ("H100 (modified)", False, 2000)
    assert h100.replace(sm_count=132) is h100
    assert len({h100, slow, slow.replace(sm_count=2).replace(sm_count=1)}) == 2


@pytest.mark.parametrize(
    "bad",
    [
        {"sm_cuont": 4},
        {"sm_count": 0},
        {"sm_count": 1.5},
        {"sm_count": True},
        {"clock_mhz": float("nan")},
        {"clock_mhz": float("inf")},
        {"unified_l1": 1},
        {"dram_gb_per_s": 100},
        {"compute_capability": "Hopper"},
        {"validated": True},
    ],
)
def test_a_bad_figure_is_named(bad):
    with pytest.raises(DeviceError, match=next(iter(bad))):
        device("H100").replace(**bad)


@pytest.mark.parametrize(
    "content",
    [
        EXAM,
        EXAM.replace("\n", "\r\n"),
        EXAM.encode("utf-8-sig"),
        EXAM.encode("utf-16"),
        EXAM.encode("cp1252"),
        EXAM.replace(" ", "\xa0"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(saved, content):
    assert device(str(saved(content))) == device("T4").replace(name="Exam GPU", sm_count=10)


def test_a_file_needs_only_what_differs(saved):
    assert device(saved("sm_count = 4")) == device("H100").replace(name="exam", sm_count=4)
    assert device(saved('compute_capability = "8.6"')).max_warps_per_sm == 48
    assert device(saved('l2_bytes = { value = 1.5, unit = "MiB", source = "invented" }')).l2_bytes == 1572864
    assert sources(saved('like = "exam.toml"', "resit.toml"))["l2_bytes"] == "invented"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("sm_cuont = 4", "'sm_cuont' is not a figure of a device. Did you mean 'sm_count'"),
        ('sm_count = "4"', "'sm_count' must be a number"),
        ("sm_count = 4\nl2_bytes = 4 MB\n", "l2_bytes = 4 MB"),
        ("sm_count = 4\nsm_count = 5\n", "sm_count = 5"),
        ('l2_bytes = { value = 4, unit = "cycles" }', "unit of 'l2_bytes'"),
        ("sm_count = { valeu = 4 }", "'sm_count' must be a plain value"),
        ('like = "H1000"', "in 'like': There is no device"),
        ('like = "exam.toml"', "circle"),
        ("", "sets no figure"),
        ("format = 2", "'format' is 2"),
        ("validated = true", "'validated'"),
        ("#" * 2**21, "over 1 MiB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_is_named_with_its_key(saved, content, words):
    with pytest.raises(DeviceError, match=r"exam\.toml") as error:
        device(saved(content))
    assert words in str(error.value)


def test_a_missing_file(tmp_path):
    with pytest.raises(DeviceError, match="cannot be read"):
        device(tmp_path / "none.toml")
