"""The examples of README.md and docs/.

`examples.py cpp` prints the C++ ones as one program. `examples.py python` runs the Python ones,
under mpiexec. `examples.py sh` runs the shell ones, in an empty folder, with the installed package
and an MPI on the PATH. Commands that cannot run there stand in `console` blocks.
"""

import contextlib
import os
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]

SOLVER = """#include <mpi.h>
int main(void) {
  double residual = 1;
  MPI_Init(0, 0);
  MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return MPI_Finalize();
}
"""


def examples(language):
    """Gives the page, the number of the first line, and the code of each."""
    found = []
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        text = page.read_text()
        for match in re.finditer(rf"^```{language}\n(.*?)^```$", text, re.M | re.S):
            found.append((page, text.count("\n", 0, match.start(1)) + 1, match[1]))
    assert found, f"the manual has no {language} example"
    return found


def print_cpp():
    print('#include "example_variables.hpp"')
    found = examples("cpp")
    include = re.compile(r"^#include .*$", re.M)
    for number, (page, line, code) in enumerate(found):
        print(*include.findall(code), sep="\n")
        print(f"struct Example{number} : ExampleVariables {{ void run() {{")
        print(f'#line {line} "{page}"\n{include.sub("", code)}}} }};')
    calls = "".join(f"Example{number}{{}}.run();\n" for number in range(len(found)))
    print(f"int main() {{\nMPI_Init(nullptr, nullptr);\n{calls}MPI_Finalize();\n}}")


def examples_by_page(language):
    """Each is padded with empty lines, so that an error names its line in the page."""
    pages = {}
    for page, line, code in examples(language):
        pages.setdefault(page, []).append("\n" * (line - 1) + code)
    return pages


def imitate_torchrun(comm):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = comm.bcast(probe.getsockname()[1])
    comm.barrier()
    os.environ.update(
        RANK=str(comm.rank),
        WORLD_SIZE=str(comm.size),
        MASTER_ADDR="127.0.0.1",
        MASTER_PORT=str(port),
    )


@contextlib.contextmanager
def python_variables():
    """What the examples use without defining it. Each page gets a fresh set, in a fresh folder."""
    import h5py
    import netCDF4
    import numpy as np
    import torch
    import zarr
    from mpi4py import MPI

    import allfold

    imitate_torchrun(MPI.COMM_WORLD)
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        h5py.File("sst.h5", "w") as h5_file,
        netCDF4.Dataset("sst.nc", "w") as nc_file,
    ):
        nc_file.createDimension("lat", 8)
        nc_file.createDimension("lon", 8)
        yield {
            "allfold": allfold,
            "torch": torch,
            "zarr": zarr,
            "comm": MPI.COMM_WORLD,
            **{name: np.ones(64, np.float32) for name in ("best", "field", "gradients", "scores")},
            "sst": np.ones((8, 8), np.float32),
            "h5_file": h5_file,
            "nc_file": nc_file,
            "tensor_on_gpu": torch.empty(64),  # Host memory stands in.
            "network": torch.nn.Linear(2, 2),
            "DistributedDataParallel": torch.nn.parallel.DistributedDataParallel,
            "edge_index": torch.tensor([[0, 1, 2], [1, 2, 0]]),
            "edge_type": torch.tensor([0, 1, 0]),
            "edge_weight": torch.ones(3),
            "relation": torch.ones(2, 4),
            "x": torch.ones(3, 4),
            "num_nodes": 3,
            "num_relations": 2,
        }
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


def run_python():
    for page, blocks in examples_by_page("python").items():
        with python_variables() as variables:
            for code in blocks:
                exec(compile(code, page, "exec"), variables)


def write_inputs(folder):
    """The files that the shell examples use without making them."""
    import netCDF4
    import numpy as np

    folder.mkdir()
    field = np.random.default_rng(0).random((4, 16, 32), np.float32)
    for name in "ocean", "day1", "day2":
        np.save(folder / name, field)
    for number, name in enumerate(["ocean", "year1", "year2"]):
        with netCDF4.Dataset(folder / f"{name}.nc", "w") as file:
            for axis, length in zip(("time", "lat", "lon"), field.shape, strict=True):
                file.createDimension(axis, length)
                file.createVariable(axis, "f8", [axis])[:] = np.arange(length)
            file["time"].units = f"days since {2000 + number}-01-01"
            file.createVariable("TEMP", "f4", list(file.dimensions))[:] = field + number
    (folder / "solver.c").write_text(SOLVER)
    subprocess.run(["mpicc", "solver.c", "-o", "solver"], cwd=folder, check=True)


def run_sh():
    for page, blocks in examples_by_page("sh").items():
        folder = Path(page.stem)
        write_inputs(folder)
        for code in blocks:
            command = ["bash", "-euo", "pipefail", "-c", code, page]
            status = subprocess.call(command, cwd=folder, stdin=subprocess.DEVNULL, timeout=120)
            if status != 0:
                sys.exit(f"{page}: this example ended with status {status}:\n{code.strip()}")


if __name__ == "__main__":
    {"cpp": print_cpp, "python": run_python, "sh": run_sh}[sys.argv[1]]()
