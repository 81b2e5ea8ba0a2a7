#!python
"""Starts the command that lies in the Python package, without importing that."""

import importlib.util
import os
import signal
import sys
from pathlib import Path

spec = importlib.util.find_spec("allfold")
if spec is None or spec.origin is None:
    sys.exit("allfold: the Python package is not installed for this interpreter")
package = Path(spec.origin).parent
netcdf = [
    *package.parent.glob("net[cC][dD][fF]4.libs/libnetcdf*"),
    *Path(sys.prefix).glob("lib/libnetcdf.so"),
]
if netcdf:
    os.environ.setdefault("ALLFOLD_NETCDF_LIBRARY", str(netcdf[0]))
# Python ignores these, and a program would inherit that.
for number in signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(number, signal.SIG_DFL)
os.execv(package / "bin/allfold", sys.argv)
