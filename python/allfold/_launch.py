"""Loads MPI at first use, with the extension that was built for the one that mpi4py uses."""

import importlib.util
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from allfold import _core

if TYPE_CHECKING:
    from mpi4py.MPI import Comm

# `mpi4py.MPI` and `allfold._mpi`, once they are known to suit each other.
_modules: tuple[Any, Any] | None = None


def _load() -> tuple[Any, Any]:
    global _modules
    try:
        from mpi4py import MPI
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "Allfold's collectives need mpi4py: pip install mpi4py"
        ) from error
    path = _core.mpi_extension(MPI.__file__, str(Path(_core.__file__).parent / "lib"))
    loader = ExtensionFileLoader("allfold._mpi", path)
    extension = importlib.util.module_from_spec(ModuleSpec(loader.name, loader, origin=path))
    loader.exec_module(extension)
    _modules = MPI, extension
    return _modules


def communicator(comm: "Comm | None") -> "Comm":
    """Gives `comm`, or the world for None, once it is known to be safe to use."""
    extension, handle = enter(comm)
    extension.check(handle)
    world: Comm = (_modules or _load())[0].COMM_WORLD
    return world if comm is None else comm


def enter(comm: "Comm | None") -> tuple[Any, int]:
    """Gives the extension, and the handle that it takes for `comm`."""
    mpi, extension = _modules or _core.uncompiled(_load)
    if comm is None:
        return extension, extension.world
    if not isinstance(comm, mpi.Comm):
        raise TypeError(f"comm must be an mpi4py communicator, not {type(comm).__name__}")
    return extension, mpi._handleof(comm)  # `Comm.handle` is only in mpi4py 4.
