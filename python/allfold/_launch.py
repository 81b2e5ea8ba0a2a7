"""Loads MPI at first use, and makes sure that mpi4py and Allfold use the same one."""

import importlib.util
from types import ModuleType
from typing import TYPE_CHECKING, Any

from allfold import _core

if TYPE_CHECKING:
    from mpi4py.MPI import Comm

# `mpi4py.MPI` and `allfold._mpi`, once they are known to suit each other.
_modules: tuple[Any, Any] | None = None


def _library_of(module: ModuleType) -> int | None:
    """An address in the MPI library that the extension `module` is linked to."""
    import ctypes

    return ctypes.cast(ctypes.CDLL(module.__file__).PMPI_Initialized, ctypes.c_void_p).value


def _load() -> tuple[Any, Any]:
    global _modules
    if importlib.util.find_spec("allfold._mpi") is None:
        raise RuntimeError(
            "this Allfold was built without MPI. Install one with its headers (Debian: "
            "libopenmpi-dev), then reinstall Allfold with pip's --no-cache-dir"
        )
    try:
        from mpi4py import MPI
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "Allfold's collectives need mpi4py: pip install mpi4py"
        ) from error
    extension = importlib.import_module("allfold._mpi")
    # Two copies of one MPI have the same name and perhaps the same handles, but share no state.
    if _library_of(MPI) != _library_of(extension):
        vendor, version = MPI.get_vendor()
        raise RuntimeError(
            f"mpi4py uses {vendor} {'.'.join(map(str, version))}, but this Allfold was built for "
            f"another library, {extension.built_for}. Reinstall one of them for the other's MPI"
        )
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
