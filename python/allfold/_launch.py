"""Loads MPI at first use, and makes sure that mpi4py and Allfold use the same one."""

import functools
import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mpi4py.MPI import Comm


@functools.cache
def load() -> tuple[Any, Any]:
    """Gives the modules `mpi4py.MPI` and `allfold._mpi`."""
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
    # The handle tells the families apart, and the flag two copies of one library.
    if (
        MPI._handleof(MPI.COMM_WORLD) != extension.world
        or MPI.Is_initialized() != extension.is_initialized()
    ):
        vendor, version = MPI.get_vendor()
        raise RuntimeError(
            f"mpi4py uses {vendor} {'.'.join(map(str, version))}, but this Allfold was built for "
            f"another library, {extension.built_for}. Reinstall one of them for the other's MPI"
        )
    return MPI, extension


def communicator(comm: "Comm | None") -> "Comm":
    """Gives `comm`, or the world for None, once it is known to be safe to use."""
    extension, handle = enter(comm)
    extension.check(handle)
    world: Comm = load()[0].COMM_WORLD
    return world if comm is None else comm


def enter(comm: "Comm | None") -> tuple[Any, int]:
    """Gives the extension, and the handle that it takes for `comm`."""
    mpi, extension = load()
    if comm is None:
        return extension, extension.world
    if not isinstance(comm, mpi.Comm):
        raise TypeError(f"comm must be an mpi4py communicator, not {type(comm).__name__}")
    return extension, mpi._handleof(comm)  # `Comm.handle` is only in mpi4py 4.
