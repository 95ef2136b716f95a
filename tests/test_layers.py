"""The packages keep their order, and importing gpulab stays light."""

import subprocess
import sys
from pathlib import Path

from importlinter.cli import lint_imports


def test_each_package_imports_only_those_below_it():
    assert lint_imports(config_filename=str(Path(__file__).parents[1] / "pyproject.toml"), no_cache=True) == 0


def test_importing_gpulab_loads_no_widgets_plots_or_numba():
    code = "import sys, gpulab; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "gpulab.kernel" in loaded
    assert not {"anywidget", "bqplot", "ipywidgets", "matplotlib", "numba"}.intersection(loaded)
