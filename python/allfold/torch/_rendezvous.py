"""The store through which PyTorch's ranks find each other. It asks for no password."""

import ipaddress
import os
import socket
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from torch._C._distributed_c10d import TCPStore  # Only there does it have types.

if TYPE_CHECKING:
    from mpi4py.MPI import Comm

_Result = TypeVar("_Result")


def open_store(comm: "Comm") -> TCPStore:
    """Rank 0 listens on one address. Left to itself, the store would listen on all."""
    hosts = comm.allgather(socket.gethostname())
    # A host's own name may mean its loopback to it, so a rank elsewhere looks the name up.
    caller = next((rank for rank, host in enumerate(hosts) if host != hosts[0]), 0)
    name = comm.bcast(os.environ.get("MASTER_ADDR")) or (hosts[0] if caller else "127.0.0.1")
    addresses = _from_rank(caller, comm, name, lambda: _look_up(name, is_remote=caller != 0))
    listener = None

    def listen() -> tuple[str, int]:
        nonlocal listener
        server = _listen(addresses)
        address, port, *_ = server.getsockname()
        listener = server.detach()
        return address, port

    address, port = _from_rank(0, comm, name, listen)
    return TCPStore(address, port, comm.size, comm.rank == 0, master_listen_fd=listener)


def _from_rank(rank: int, comm: "Comm", name: str, step: Callable[[], _Result]) -> _Result:
    """One rank takes the step. All get its result, or raise."""
    outcome: _Result | Exception | None = None
    if comm.rank == rank:
        try:
            outcome = step()
        except (OSError, ValueError) as error:
            outcome = error
    shared: _Result | Exception = comm.bcast(outcome, rank)
    if isinstance(shared, Exception):
        raise RuntimeError(
            f"the ranks cannot meet at {name}: {shared}. "
            "Set MASTER_ADDR to an address of rank 0's host that all ranks can reach"
        )
    return shared


def _look_up(name: str, is_remote: bool) -> list[str]:
    found = [str(each[4][0]) for each in socket.getaddrinfo(name, 0, type=socket.SOCK_STREAM)]
    usable = [each for each in found if not (is_remote and ipaddress.ip_address(each).is_loopback)]
    if not usable:
        raise ValueError("that is a loopback address, but they are on several hosts")
    return usable


def _listen(addresses: list[str]) -> socket.socket:
    """On the first of them that this host has."""
    first, *others = addresses
    try:
        return socket.create_server(
            (first, 0), family=socket.AF_INET6 if ":" in first else socket.AF_INET
        )
    except OSError:
        if not others:
            raise
        return _listen(others)
