"""Clean environments outside the checkout. They need uv, git and a package index, so they run with `-m install`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
INHERITED = ("PYTHON", "PYTEST", "VIRTUAL_ENV", "UV_PROJECT", "JUPYTER")
# From pip-freeze.txt of Google's googlecolab/backend-info.
COLAB = {
    "anywidget": "0.9.21",
    "bqplot": "0.12.47",
    "ipykernel": "6.17.1",
    "ipython": "7.34.0",
    "ipywidgets": "7.7.1",
    "jupyter-client": "7.4.9",
    "matplotlib": "3.10.0",
    "numba": "0.61.2",
    "numpy": "2.1.3",
    "pandas": "2.2.3",
    "pytest": "8.4.2",
    "scipy": "1.16.3",
    "traitlets": "5.7.1",
}
# From repo2docker 2026.4.0's image for Python 3.11.
BINDER = {"ipykernel": "7.0.1", "ipython": "9.6.0", "ipywidgets": "8.1.7", "jupyterlab": "4.4.9", "notebook": "7.4.7"}


def pinned(versions):
    return [f"{name}=={version}" for name, version in versions.items()]


class Environment:
    """A new virtual environment, and a folder to work in."""

    def __init__(self, home):
        self.home = self.folder = home
        self.variables = {key: value for key, value in os.environ.items() if not key.startswith(INHERITED)}
        self.run("uv", "venv", "--python", sys.executable, home / "venv")
        self.variables["VIRTUAL_ENV"] = str(home / "venv")
        self.variables["PATH"] = f"{home / 'venv/bin'}{os.pathsep}{os.environ['PATH']}"

    def run(self, *command, succeeds=True):
        options = {"env": self.variables, "cwd": self.folder, "encoding": "utf-8", "timeout": 1800}
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False, **options)
        assert (result.returncode == 0) == succeeds, result.stdout
        return result.stdout

    def install(self, *requirements):
        self.run("uv", "pip", "install", *requirements)

    def versions(self):
        packages = json.loads(self.run("uv", "pip", "list", "--quiet", "--format=json"))
        return {package["name"]: package["version"] for package in packages}

    def lesson(self, number):
        self.run("gpulab", "lessons", "course", "--no-launch")
        return next(self.folder.glob(f"course/{number}-*.ipynb"))


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The working tree as a git repository of its own."""
    copy = tmp_path_factory.mktemp("repository") / "gpulab"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".git", ".venv", "__pycache__", ".*_cache"))
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*author, "commit", "--message=Snapshot"]):
        subprocess.run(["git", *command], cwd=copy, check=True, capture_output=True)
    return copy


@pytest.fixture(scope="session")
def wheel(repository, tmp_path_factory):
    """Built by way of the source distribution, so that both are tested."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run(["uv", "build", "--quiet", "--out-dir", folder, repository], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def _installed(wheel, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("wheel"))
    environment.install(wheel)
    return environment


@pytest.fixture
def from_wheel(_installed, tmp_path):
    """The wheel with no extras, and an empty folder."""
    _installed.folder = tmp_path
    return _installed


@pytest.fixture(scope="session")
def _cloned(repository, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("git"))
    environment.install(f"gpulab[app,lab] @ git+{repository.as_uri()}", "nbgrader")
    return environment


@pytest.fixture
def from_git(_cloned, tmp_path):
    """Installed from a git URL, with JupyterLab, Voila and nbgrader, and an empty folder."""
    _cloned.folder = tmp_path
    return _cloned


@pytest.fixture(scope="session")
def like_colab(wheel, tmp_path_factory):
    """Colab's libraries, and then the wheel. Notebook 6 is a front end that speaks to ipywidgets 7."""
    environment = Environment(tmp_path_factory.mktemp("colab"))
    environment.install("notebook==6.5.7", *pinned(COLAB))
    environment.versions_before = environment.versions()
    environment.install(wheel)
    return environment


@pytest.fixture(scope="session")
def like_binder(repository, tmp_path_factory):
    """The steps of repo2docker's Dockerfile, with no container. The repository is the home folder."""
    environment = Environment(tmp_path_factory.mktemp("binder"))
    environment.folder = shutil.copytree(repository, environment.home / "jovyan")
    environment.install(*pinned(BINDER))
    environment.install("--requirements", "binder/requirements.txt")
    variables = environment.variables.items()
    environment.variables = {key: value for key, value in variables if not key.startswith(("XDG_", "GPULAB_"))}
    environment.variables["HOME"] = str(environment.folder)
    environment.build_log = environment.run("binder/postBuild")
    return environment


@pytest.fixture
def with_only_the_wheel(wheel, tmp_path):
    """An environment of the test's own, to install more in."""
    environment = Environment(tmp_path)
    environment.install(wheel)
    return environment
