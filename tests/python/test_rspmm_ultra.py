"""patch_ultra, on a small package with ULTRA's layout."""

import importlib
import itertools
import sys

import pytest
import rspmm_reference as reference
from rspmm_reference import problem, with_gradients
from torch.testing import assert_close

from allfold.torch import generalized_rspmm, patch_ultra


@pytest.fixture
def kernel_file(tmp_path, monkeypatch):
    package = tmp_path / "ultra"
    (package / "rspmm").mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "layers.py").write_text(
        "def kernel():\n    from .rspmm import generalized_rspmm\n    return generalized_rspmm\n"
    )
    (package / "rspmm/__init__.py").write_text("from .rspmm import generalized_rspmm\n")
    (package / "rspmm/rspmm.py").write_text("raise RuntimeError('compiled')\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    yield package / "rspmm/rspmm.py"
    for name in [name for name in sys.modules if name.split(".")[0] == "ultra"]:
        del sys.modules[name]


@pytest.mark.parametrize("imported", [None, "ultra.layers", "ultra.rspmm"])
def test_ultra_gets_our_kernel_whatever_was_imported_first(kernel_file, imported):
    if imported == "ultra.rspmm":
        kernel_file.write_text("generalized_rspmm = None\n")
    if imported:
        importlib.import_module(imported)
    patch_ultra()
    patch_ultra()
    assert importlib.import_module("ultra.layers").kernel() is generalized_rspmm
    assert sys.modules["ultra"].rspmm.rspmm.generalized_rspmm is generalized_rspmm


@pytest.mark.usefixtures("kernel_file")
def test_the_six_autograd_classes():
    patch_ultra()
    module = importlib.import_module("ultra.rspmm.rspmm")
    arguments = problem(grad=True)
    for sum, mul in itertools.product(["Add", "Min", "Max"], ["Mul", "Add"]):
        assert_close(
            with_gradients(getattr(module, f"RSPMM{sum}{mul}Function").apply, arguments),
            with_gradients(reference.rspmm, arguments, sum.lower(), mul.lower()),
        )
