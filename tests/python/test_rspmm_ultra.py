"""patch_ultra, on a small package with ULTRA's layout."""

import importlib
import itertools
import sys

import pytest
import rspmm_reference as reference
import torch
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


LAYER = """
import torch

class GeneralizedRelationalConv(torch.nn.Module):
    eps, activation = 1e-6, staticmethod(torch.nn.functional.relu)
    message = aggregate = message_and_aggregate = None

    def __init__(self, message, aggregate):
        super().__init__()
        self.message_func, self.aggregate_func = message, aggregate
        self.linear = torch.nn.Linear(4 * (13 if aggregate == "pna" else 2), 5)
        self.layer_norm = torch.nn.LayerNorm(5)

    def propagate(self, edge_index, size=None, **given):
        return "ULTRA's own"

    def update(self, update, input):
        return self.activation(self.layer_norm(self.linear(torch.cat([input, update], -1))))
"""


def layer_by_scatter(layer, index, kind, weight, relation, input, boundary):
    """For one item of a batch, with the boundary as one more message to each node."""
    mul = {"distmult": "mul", "transe": "add"}.get(layer.message_func, "rotate")
    is_fused = mul != "rotate" and not weight.requires_grad
    target, source = index if is_fused else index.flip(0)
    r, x = relation[kind], input[source]
    messages = reference.combine(r, x, mul, 0)
    squares = reference.combine(r**2, x**2, mul, 0) if is_fused else messages**2
    degree = torch.bincount(index[1], minlength=7)[:, None] + 1.0

    def fold(sent, own, how="add"):
        return reference.fold(
            torch.cat([weight[:, None] * sent, own]), torch.cat([target, torch.arange(7)]), 7, how
        )

    total, largest, least = (fold(messages, boundary, how) for how in ("add", "max", "min"))
    spread = (fold(squares, boundary**2) / degree - (total / degree) ** 2).clamp(min=1e-6).sqrt()
    scale = degree.log() / degree.log().mean()
    scaled = [
        each * by
        for each in (total / degree, largest, least, spread)
        for by in (1, scale, 1 / scale.clamp(min=0.01))
    ]
    parts = {
        "sum": total,
        "mean": total / degree,
        "max": largest,
        "pna": torch.stack(scaled, 2).flatten(1),
    }
    return layer.update(parts[layer.aggregate_func], input)


@pytest.mark.parametrize("weighs", [False, True])
@pytest.mark.parametrize("aggregate", ["sum", "mean", "max", "pna"])
@pytest.mark.parametrize("message", ["distmult", "transe", "rotate"])
def test_a_layer_keeps_the_conventions_of_each_path(kernel_file, message, aggregate, weighs):
    (kernel_file.parents[1] / "layers.py").write_text(LAYER)
    patch_ultra()
    torch.manual_seed(0)
    layer = (
        importlib.import_module("ultra.layers")
        .GeneralizedRelationalConv(message, aggregate)
        .double()
    )
    index, kind, weight, *_ = problem()
    batches = [
        torch.randn(2, rows, 4, dtype=torch.float64, requires_grad=True) for rows in (3, 7, 7)
    ]
    arguments = [weight.abs().requires_grad_(weighs), *batches]

    def patched(*each):
        names = "edge_weight", "relation", "input", "boundary"
        return layer.propagate(index, edge_type=kind, **dict(zip(names, each, strict=True)))

    def expected(weight, *each):
        return torch.stack(
            [
                layer_by_scatter(layer, index, kind, weight, *item)
                for item in zip(*each, strict=True)
            ]
        )

    assert_close(with_gradients(patched, arguments), with_gradients(expected, arguments))
    with torch.no_grad():
        assert_close(patched(*arguments), expected(*arguments))
    layer._propagate_forward_hooks = {0: print}
    assert patched(*arguments) == "ULTRA's own"
