"""Prints Allfold's simulated speed-up over the better of SMPI's models of Open MPI and MPICH."""

import argparse
import json
import resource
import shlex
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

KIB = 1 << 10
MIB = 1 << 20
SIZES = [16 * 4**step for step in range(11)]
WITH_SHARES = ["reduce_scatter", "allgather", "gather", "scatter"]
COLLECTIVES = ["allreduce", "reduce", "bcast", *WITH_SHARES, "scan", "exscan"]
MEMORY_LIMIT = 8 << 30
# Beyond this, one call with ranks^2 messages takes a minute to simulate.
MOST_RANKS_IN_A_RING = 256


@dataclass(frozen=True)
class Case:
    collective: str
    ranks: int
    size: int
    """Bytes in the message, or in one share."""

    @property
    def total(self) -> int:
        return self.size * self.ranks if self.collective in WITH_SHARES else self.size


def mpich_algorithm(case: Case) -> str:
    """MPICH's choice for one rank a node. For these three, SMPI's selector skips that rule."""
    is_short = case.size <= 2048 or case.size // 4 < case.ranks
    if case.collective == "allreduce":
        return "rdb" if is_short else "rab_rdb"
    if case.collective == "reduce":
        return "binomial" if is_short else "scatter_gather"
    if case.collective == "bcast":
        if case.size < 12 * KIB or case.ranks <= 8:
            return "binomial_tree"
        return "scatter_rdb_allgather" if case.size < 512 * KIB else "scatter_LR_allgather"
    return "mpich"


def floods(side: str, case: Case) -> bool:
    """Whether a model sends a ring's number of messages, or cuts a long reduce into single KiB."""
    if side == "ompi" and case.collective == "reduce":
        return 256 * KIB <= case.size <= MIB
    if side == "ompi":
        return case.collective == "allgather" and case.size >= 4 * KIB
    least = {"bcast": 512 * KIB, "allgather": 512 * KIB, "reduce_scatter": 2 * MIB + 1}
    return side == "mpich" and case.collective in least and case.total >= least[case.collective]


def is_run(side: str, case: Case) -> bool:
    if case.collective in ("scan", "exscan"):
        # SMPI has one algorithm for these, in which each rank sends to all after it.
        return side != "mpich" and case.ranks <= 64 and case.size <= MIB
    if side == "mpich" and mpich_algorithm(case) == "scatter_gather" and case.ranks.bit_count() > 1:
        return False  # SMPI's version fails there with MPI_ERR_TRUNCATE.
    is_affordable = case.ranks <= MOST_RANKS_IN_A_RING or not floods(side, case)
    return is_affordable and case.total <= (64 * MIB if case.ranks <= 64 else 16 * MIB)


def side_arguments(side: str, case: Case) -> tuple[str, ...]:
    if side == "ompi":
        return ("mpi", "--cfg=smpi/coll-selector:ompi")
    if side == "mpich":
        if (algorithm := mpich_algorithm(case)) == "mpich":
            return ("mpi", "--cfg=smpi/coll-selector:mpich")
        return ("mpi", f"--cfg=smpi/{case.collective}:{algorithm}")
    return (side, "--cfg=smpi/allreduce:rdb")


def simulate(command: list[str], side: str, cases: list[Case]) -> dict[int, float]:
    """Microseconds by size, for cases that differ in size alone."""
    # Short cases share one start-up. The others each have a process, so that none runs for long.
    batches = defaultdict(list)
    for case in cases:
        batches[side_arguments(side, case), max(case.total, MIB)].append(str(case.size))
    times: dict[int, float] = {}
    for (arguments, _), sizes in batches.items():
        words = [*command, str(cases[0].ranks), cases[0].collective, *arguments, *sizes]
        output = subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout
        times |= {int(size): float(time) for size, time in map(str.split, output.splitlines())}
    return times


def model_times(command: list[str], side: str, cases: list[Case], cache: Path) -> dict[int, float]:
    known: dict[str, float] = json.loads(cache.read_text()) if cache.exists() else {}
    keys = {c: f"{side} {c.collective} {c.ranks} {c.size}" for c in cases if is_run(side, c)}
    for case, key in keys.items():
        if key not in known:
            known[key] = simulate(command, side, [case])[case.size]
            cache.write_text(json.dumps(known, indent=0))
    return {case.size: known[key] for case, key in keys.items()}


def row(command: list[str], collective: str, ranks: int, options: argparse.Namespace) -> list[str]:
    cases = [Case(collective, ranks, size) for size in options.sizes]
    models = [model_times(command, side, cases, options.cache) for side in ("ompi", "mpich")]
    cases = [case for case in cases if any(case.size in model for model in models)]
    cells = {}
    for size, time in simulate(command, options.algorithm, cases).items():
        theirs = [model[size] for model in models if size in model]
        is_partial = len(theirs) == 1 and collective not in ("scan", "exscan")
        cells[size] = f"{min(theirs) / time:.2f}{'†' if is_partial else ''}"
    return [cells.get(size, "") for size in options.sizes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulate", help="the command that starts the simulate program")
    parser.add_argument("--ranks", type=int, nargs="+", default=[64, 256, 1024])
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--collectives", nargs="+", choices=COLLECTIVES, default=COLLECTIVES)
    parser.add_argument("--algorithm", default="auto", help="as in ALLFOLD_ALGORITHM")
    parser.add_argument(
        "--cache", type=Path, default=Path("build/model-times.json"), help="for the models' times"
    )
    parser.add_argument("--check", action="store_true", help="use real data, and check results")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT, MEMORY_LIMIT))
    command = [*shlex.split(options.simulate), "check" if options.check else "time"]
    print("| Collective | Ranks |", " | ".join(map(str, options.sizes)), "|")
    print("|---" * (2 + len(options.sizes)) + "|")
    for collective in options.collectives:
        for ranks in options.ranks:
            if any(cells := row(command, collective, ranks, options)):
                print(f"| {collective} | {ranks} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
