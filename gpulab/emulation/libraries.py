"""Patches each GPU library that is imported, or has been, and undoes that afterwards. It imports none itself."""

import importlib
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# A module of the library, and the module whose `install(patches: ExitStack)` is called once that has been imported.
ADAPTERS: dict[str, str] = {
    "numba.cuda": "gpulab.emulation.numba",
    "torch": "gpulab.emulation.torch.tensors",
    "torch.utils.cpp_extension": "gpulab.emulation.torch.extensions",
    "triton": "gpulab.emulation.triton",
}


def patch_libraries() -> ExitStack:
    """Closing the result puts everything back."""
    with ExitStack() as patches:
        finder = _Finder()
        sys.meta_path.insert(0, finder)
        patches.callback(sys.meta_path.remove, finder)
        patches.enter_context(finder.patches)
        for name in [name for name in ADAPTERS if name in sys.modules]:
            finder.install(name)
        return patches.pop_all()


class _Finder(MetaPathFinder):
    """Lets the other finders find a library, and acts when it has been loaded."""

    def __init__(self) -> None:
        self.patches = ExitStack()
        self._searching: set[str] = set()

    def install(self, name: str) -> None:
        importlib.import_module(ADAPTERS[name]).install(self.patches)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in ADAPTERS or name in self._searching:
            return None
        self._searching.add(name)
        try:
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in sys.meta_path)), None)
        finally:
            self._searching.remove(name)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, self)
        return spec


class _Loader(Loader):
    def __init__(self, loader: Loader, finder: _Finder) -> None:
        self._loader, self._finder = loader, finder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        package, _, own_name = module.__name__.rpartition(".")
        if package:  # the import system does this only afterwards, and an adapter needs it now
            setattr(sys.modules[package], own_name, module)
        if self._finder in sys.meta_path:
            self._finder.install(module.__name__)
