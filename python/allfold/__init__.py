"""Fast, safe reductions: compression, MPI collectives and, in `allfold.torch`, graph operators."""

from allfold import _core

__version__: str = _core.version
