"""Allfold's HDF5 filter. Importing this lets h5py, netCDF4 and xarray read files that use it."""

import ctypes
import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from allfold import _core

__all__ = ["FILTER_ID", "PLUGIN_PATH", "create_variable", "filter"]

FILTER_ID: int = _core.hdf5_filter_id
# For HDF5_PLUGIN_PATH, with which any other HDF5 program reads and writes the filter.
PLUGIN_PATH: str = str(Path(__file__).parent / "hdf5_plugin")

_H5PY = "h5py.defs"
_NETCDF4 = "netCDF4._netCDF4"
# These need another filter before this one, or no filter at all.
_CONFLICTING_OPTIONS = ("compression", "contiguous", "fletcher32", "zlib")


def _libraries_of(extension: str) -> ctypes.PyDLL:
    """Finds functions in what this extension links: each wheel has an HDF5 of its own."""
    return ctypes.PyDLL(importlib.import_module(extension).__file__ or extension)


def _register_with(extension: str) -> None:
    try:
        libraries = _libraries_of(extension)
    except ImportError:
        return
    if libraries.H5Zregister(ctypes.c_void_p(_core.hdf5_filter_class)) < 0:
        raise ImportError(f"the HDF5 of {extension} refused Allfold's filter")


def filter(*, error_bound: float, compact: bool = True) -> dict[str, Any]:
    """Keywords for h5py's `create_dataset`. No value changes by more than `error_bound`."""
    parameters = _core.hdf5_filter_parameters(error_bound, compact)
    return {"compression": FILTER_ID, "compression_opts": tuple(parameters)}


def create_variable(
    group: Any,
    name: str,
    datatype: npt.DTypeLike,
    dimensions: Sequence[Any],
    *,
    error_bound: float,
    compact: bool = True,
    **options: Any,
) -> Any:
    """netCDF4's `group.createVariable`, with the filter. `options` are passed on to it."""
    parameters = _core.hdf5_filter_parameters(error_bound, compact)
    # netCDF would notice these only at the first write, and then could not close the file.
    if group.data_model != "NETCDF4":
        raise ValueError(f"create_variable: the format must be NETCDF4, not {group.data_model}")
    if np.dtype(datatype).type not in (np.float32, np.float64):
        raise TypeError(f"create_variable: {name} must be float32 or float64, not {datatype}")
    if not dimensions:
        raise ValueError(f"create_variable: {name} is a scalar, which HDF5 cannot filter")
    for option in _CONFLICTING_OPTIONS:
        if options.get(option):
            raise ValueError(f"create_variable: {option} cannot be combined with Allfold's filter")
    variable = group.createVariable(name, datatype, dimensions, **options)
    netcdf = _libraries_of(_NETCDF4)
    status = netcdf.nc_def_var_filter(
        variable._grpid,
        variable._varid,
        FILTER_ID,
        ctypes.c_size_t(len(parameters)),
        (ctypes.c_uint * len(parameters))(*parameters),
    )
    # After `set_fill_off`, netCDF would not tell HDF5 the fill value, nor HDF5 the filter.
    if status == 0 and options.get("fill_value") is not False:
        status = netcdf.nc_def_var_fill(variable._grpid, variable._varid, 0, None)
    if status != 0:
        netcdf.nc_strerror.restype = ctypes.c_char_p
        raise RuntimeError(f"create_variable: {name}: {netcdf.nc_strerror(status).decode()}")
    return variable


_register_with(_H5PY)
_register_with(_NETCDF4)
