"""Whole programs against what they printed on an H100 (`clocks`: an H200) under CUDA 13.0: see programs/confirm.sh."""

from pathlib import Path

import pytest

from gpulab.host import run_program

PROGRAMS = Path(__file__).parent / "programs"
ON_THE_GPU = dict(line.split(" ", 1) for line in (PROGRAMS / "mistakes.out").read_text().splitlines())


def run(name, arguments=(), **options):
    return run_program(PROGRAMS / f"{name}.cu", arguments, **{"echo": False, "profile": False} | options)


def line_of(text):
    lines = (PROGRAMS / "mistakes.cu").read_text().splitlines()
    return f"mistakes.cu:{1 + next(index for index, line in enumerate(lines) if text in line)}"


@pytest.mark.parametrize(
    "name", ["c_style", "cpp_style", "memory", "streams", "device", "error_codes", "lifetimes", "clocks"]
)
def test_it_prints_what_the_gpu_printed(name):
    result = run(name)
    assert result.output == (PROGRAMS / f"{name}.out").read_text()
    assert result.exit_code == (7 if name == "c_style" else 0)
    assert bool(result.mistakes) == (name in ("device", "error_codes", "lifetimes", "clocks"))


@pytest.mark.parametrize("name", ["cpp_style", "memory"])
def test_checking_a_sound_program_changes_nothing(name):
    result = run(name, check=True)
    assert (result.output, result.mistakes) == ((PROGRAMS / f"{name}.out").read_text(), ())


def test_several_files_and_languages():
    folder = PROGRAMS / "several"
    flags = ["-rdc=true", f"-I{folder / 'include'}", "-DHEIGHT=3"]
    result = run_program(sorted(folder.glob("*.c*")), flags=flags, echo=False, profile=False)
    assert result.output == (PROGRAMS / "several.out").read_text()


# Each mistake, its severity, whether the kernel's line is blamed, and words of the explanation.
MISTAKES = {
    "refused": ("error", False, "was refused, so the kernel did not run. The block has 1,025 threads"),
    "host_pointer": ("error", True, "`values` is a host pointer"),
    "null_pointer": ("error", True, "`values` is a null pointer"),
    "misaligned": ("error", True, "misaligned"),
    "padding": ("warning", True, "writes values[1000], out of bounds"),
    "read_on_host": ("error", False, "The host used a device pointer: byte 20 of the 4,000 bytes"),
    "wrong_direction": ("error", False, "use cudaMemcpyHostToDevice"),
    "copy_past_end": ("error", False, "4 bytes past the end of its destination"),
    "kernel_after_free": ("error", True, "after it was freed"),
    "copy_after_free": ("error", False, "after it was freed"),
    "managed_after_free": ("error", False, "after it was freed"),
    "double_free": ("error", False, "frees a second time"),
    "host_free": ("error", False, "Free it with cudaFree"),
    "unsynchronized": ("warning", False, "while fill may still be writing it"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_classic_mistake_ends_as_on_the_gpu_and_is_explained(name):
    severity, in_kernel, words = MISTAKES[name]
    result = run("mistakes", [name])
    assert f"{result.exit_code} {result.output.strip()}" == ON_THE_GPU[name]
    (mistake,) = result.mistakes
    assert (mistake.severity, mistake.where) == (severity, line_of("// the store" if in_kernel else f'"{name}"'))
    assert words in mistake.message


@pytest.mark.parametrize(
    ("name", "words"), [("none", ""), ("race", ""), ("assertion", "value > 0"), ("no_wait", "printf")]
)
def test_other_endings(name, words):
    result = run("mistakes", [name])
    assert f"{result.exit_code} {result.output.strip()}" == ON_THE_GPU[name]
    assert [words in mistake.message for mistake in result.mistakes] == [True] * bool(words)


def test_a_far_overrun_faults():
    """The GPU's code depends on what lies at the address: there it was cudaErrorInvalidAddressSpace."""
    result = run("mistakes", ["far_overrun"])
    assert result.output == "cudaErrorIllegalAddress\n"
    assert "out of bounds" in result.errors[0].message


@pytest.mark.parametrize(("name", "kind"), [("padding", "out_of_bounds"), ("race", "race")])
def test_what_a_gpu_lets_pass_is_an_error_when_checked(name, kind):
    assert [mistake.kind for mistake in run("mistakes", [name], check=True).errors] == [kind]


def test_launches_and_profiles_reach_python():
    result = run("c_style", [4096], profile=True, device="A100")
    assert [(each.kernel, each.grid, each.block) for each in result.launches] == [
        ("apply", (16, 1, 1), (256, 1, 1)),
        ("where", (1, 1, 1), (2, 3, 1)),
    ]
    assert [profile.device.name for profile in result.profiles] == ["A100", "A100"]
    assert [span.engine for span in result.timeline] == ["to_device", "compute", "to_host", "compute", "to_host"]
    assert repr(result) == "Exit code 7: 2 launches, 0 errors, 0 warnings"
    assert "apply&lt;&lt;&lt;16, 256" in result._repr_html_()
