"""C becomes a library for any of the systems, and a failure is said once."""

import ctypes
import logging
import math

import pytest

from gpulab.toolchain import shared_library

SOURCE = """
EXPORT double product_and_sum(double a, double b, double c) { return a * b + c; }
EXPORT double call(double (*function)(double), double x) { return function(x); }
"""


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GPULAB_CACHE_DIR", str(tmp_path / "a cache é"))
    monkeypatch.setattr(shared_library, "_has_warned", False)


def test_a_library_needs_no_system_compiler_and_no_home(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("HOME", raising=False)
    call = shared_library.load(SOURCE, "a test").call
    call.argtypes, call.restype = [ctypes.c_void_p, ctypes.c_double], ctypes.c_double
    assert call(shared_library.c_function("erf"), 0.5) == pytest.approx(math.erf(0.5), rel=1e-15)


def test_a_library_is_built_once_and_again_if_it_is_damaged(tmp_path, caplog):
    caplog.set_level(logging.INFO, "gpulab.progress")
    assert shared_library.load(SOURCE, "a test")
    assert shared_library.load(SOURCE, "a test")
    assert caplog.messages == ["Compiling a test"]
    (library,) = (path for path in tmp_path.rglob("*.*") if path.is_file() and path.suffix != ".sum")
    library.unlink()  # the loaded one must stay as it is
    library.write_bytes(b"\x7fELF")
    assert shared_library.load(SOURCE, "a test")
    assert caplog.messages == ["Compiling a test"] * 2


def test_a_failure_to_build_or_to_load_is_said_once(monkeypatch, caplog):
    assert shared_library.load("not C", "a test") is None
    monkeypatch.setattr(shared_library, "build", lambda source, target, path, options: path.write_bytes(b"no library"))
    assert shared_library.load(SOURCE, "a test") is None
    (warning,) = (record.getMessage() for record in caplog.records if record.levelno == logging.WARNING)
    assert "plain Python" in warning
    assert "unknown type name 'not'" in warning


def test_a_build_that_takes_too_long_is_given_up(limits):
    limits.compile_seconds = 0
    assert shared_library.load("EXPORT int never_built(void) { return 0; }", "a test") is None


@pytest.mark.parametrize(
    ("system", "machine", "python", "target"),
    [
        ("linux", "aarch64", "linux-aarch64", "aarch64-linux-gnu"),
        ("darwin", "arm64", "macosx-11.0-universal2", "aarch64-macos.11.0"),
        ("darwin", "x86_64", "macosx-11.0-universal2", "x86_64-macos.11.0"),
        ("win32", "AMD64", "win-amd64", "x86_64-windows-gnu"),
        ("win32", "ARM64", "win-amd64", "x86_64-windows-gnu"),
        ("win32", "ARM64", "win-arm64", "aarch64-windows-gnu"),
    ],
)
def test_the_target_is_that_of_the_running_python(system, machine, python, target):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sysconfig.get_platform", lambda: python)
        patch.setattr("platform.machine", lambda: machine)
        patch.setattr("sys.platform", system)
        found = shared_library.this_target()
    assert found == target
