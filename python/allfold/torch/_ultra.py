"""Takes the place of ULTRA's `ultra.rspmm`, and patches its layers as they are imported."""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from allfold.torch._functions import generalized_rspmm
from allfold.torch._ultra_layer import patch_layer


def _function_class(sum: str, mul: str) -> type:
    # The operators carry their own autograd rule, so `apply` needs no node of its own.
    def apply(
        edge_index: Tensor, edge_type: Tensor, edge_weight: Tensor, relation: Tensor, input: Tensor
    ) -> Tensor:
        return generalized_rspmm(edge_index, edge_type, edge_weight, relation, input, sum, mul)

    return type(
        f"RSPMM{sum}{mul}Function", (torch.autograd.Function,), {"apply": staticmethod(apply)}
    )


_CLASSES = [_function_class(sum, mul) for sum in ("Add", "Min", "Max") for mul in ("Mul", "Add")]
_EXPORTS: dict[str, Any] = {
    "generalized_rspmm": generalized_rspmm,
    **{each.__name__: each for each in _CLASSES},
}


_NAMES = "ultra.rspmm", "ultra.rspmm.rspmm"
_LAYERS = "ultra.layers"


def _patch_layers(module: ModuleType | None) -> None:
    if layer_class := getattr(module, "GeneralizedRelationalConv", None):
        patch_layer(layer_class)


class _LayersLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _patch_layers(module)


class _Importer(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Any, target: object = None) -> ModuleSpec | None:
        if name == _LAYERS and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _LayersLoader(name, spec.origin)
            return spec
        return ModuleSpec(name, self, is_package=name == _NAMES[0]) if name in _NAMES else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(_EXPORTS)
        if module.__name__ == _NAMES[0]:
            importlib.import_module(_NAMES[1])


_importer = _Importer()


def patch_ultra() -> None:
    """Makes ULTRA use Allfold's kernels, and never compile its own.

    It may be called before or after ULTRA is imported, and more than once.
    """
    if _importer not in sys.meta_path:
        sys.meta_path.insert(0, _importer)
    for name in _NAMES:
        if name in sys.modules:
            vars(sys.modules[name]).update(_EXPORTS)
    _patch_layers(sys.modules.get(_LAYERS))
