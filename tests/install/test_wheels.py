"""No student needs a compiler to install gpulab, and none downloads what it never runs."""

import re
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.install

SYSTEMS = (
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "x86_64-apple-darwin",
    "aarch64-apple-darwin",
    "x86_64-pc-windows-msvc",
)


def resolved(*options):
    command = ["uv", "pip", "compile", "--quiet", "--no-header", "--no-annotate", "--extra=lab", "--extra=app"]
    project = Path(__file__).parents[2] / "pyproject.toml"
    result = subprocess.run([*command, *options, project], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return dict(re.findall(r"^(\S+)==(\S+)", result.stdout, re.MULTILINE))


@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13"])
@pytest.mark.parametrize("system", SYSTEMS)
def test_every_dependency_has_a_wheel(system, python):
    """An installer takes the newest version though it has no wheel, so an older one that has is not enough."""
    where = f"--python-platform={system}", f"--python-version={python}"
    wheels = resolved(*where, "--only-binary=:all:")
    assert wheels == resolved(*where)
    assert "ziglang" in wheels
    assert not {"numba", "llvmlite", "scipy"} & set(wheels)
