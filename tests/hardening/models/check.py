"""check.py FOLDER has Spin search the model of the channel, as it is and with each seeded fault."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

FAULTS = {
    1: "a flag is taken over a round too early",
    2: "the ring is taken over a unit too early",
    3: "a flag overstates its writer's releases",
    4: "a flag is raised before the data is there",
    5: "a tree takes its own round for released",
}
folder = Path(sys.argv[1])


def search(ranks, rounds, fault=0):
    """Gives the number of states, or nothing if Spin finds an error."""
    sizes = [f"-DRANKS={ranks}", f"-DROUNDS={rounds}", f"-DFAULT={fault}"]
    subprocess.run(["spin", *sizes, "-a", "channel.pml"], cwd=folder, check=True)
    options = ["-O2", "-w", "-DSAFETY", "-DCOLLAPSE", "-DMEMLIM=4096"]
    subprocess.run(["cc", *options, "pan.c", "-o", "pan"], cwd=folder, check=True)
    output = subprocess.run(
        ["./pan", "-n", "-w26"], cwd=folder, capture_output=True, text=True
    ).stdout
    if "errors: 0" not in output:
        assert re.search("assertion violated|invalid end state", output), output
        return None
    assert not re.search("not completed|depth too small", output), output
    return int(float(re.search(r"(\S+) states, stored", output)[1]))


folder.mkdir(parents=True, exist_ok=True)
shutil.copy(Path(__file__).with_name("channel.pml"), folder)
for ranks, rounds in ((2, 7), (3, 4)):
    states = search(ranks, rounds)
    assert states, f"the model fails for {ranks} ranks: see the trail in {folder}"
    print(f"{ranks} ranks, {rounds} rounds: no error in {states:,} states", flush=True)
for fault, meaning in FAULTS.items():
    assert not search(3 if fault == 5 else 2, 5, fault), f"Spin misses that {meaning}"
    print(f"found, as it must be: {meaning}", flush=True)
