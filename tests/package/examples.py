"""The examples of README.md and docs/.

`examples.py cpp` prints the C++ ones as one program, and `examples.py python` runs the Python ones.
"""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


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


def python_variables():
    """What the examples use without defining it. Each page gets a fresh set."""
    import numpy as np
    import torch
    from mpi4py import MPI

    import allfold

    return {
        "allfold": allfold,
        "comm": MPI.COMM_WORLD,
        **{name: np.ones(64, np.float32) for name in ("best", "field", "gradients", "scores")},
        "tensor_on_gpu": torch.empty(64),  # Host memory stands in.
        "network": torch.nn.Linear(2, 2),
        "DistributedDataParallel": torch.nn.parallel.DistributedDataParallel,
        "edge_index": torch.tensor([[0, 1, 2], [1, 2, 0]]),
        "edge_type": torch.tensor([0, 1, 0]),
        "edge_weight": torch.ones(3),
        "relation": torch.ones(2, 4),
        "input": torch.ones(3, 4),
        "num_nodes": 3,
        "num_relations": 2,
    }


def run_python():
    variables = {}
    for page, line, code in examples("python"):
        if page not in variables:
            variables[page] = python_variables()
        exec(compile("\n" * (line - 1) + code, page, "exec"), variables[page])


if __name__ == "__main__":
    {"cpp": print_cpp, "python": run_python}[sys.argv[1]]()
