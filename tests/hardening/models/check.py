"""check.py FOLDER has Spin search each model, as it is and with each seeded fault."""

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
BACKLOG_FAULTS = {
    1: "the helper stops ticking without a last look",
    2: "the helper forgets a ring that came while it worked",
    3: "a call counts as ended while it still uses the team",
    4: "two threads resume the fiber",
}
folder = Path(sys.argv[1])


def search(model, **macros):
    """Gives the number of states, or nothing if Spin finds an error."""
    shutil.copy(Path(__file__).with_name(model), folder)
    defined = [f"-D{name.upper()}={value}" for name, value in macros.items()]
    subprocess.run(["spin", *defined, "-a", model], cwd=folder, check=True)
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
for link, place in enumerate(("within a node", "across nodes")):
    states = search("backlog.pml", link=link, fault=0)
    assert states, f"the backlog's model fails {place}: see the trail in {folder}"
    print(f"the backlog {place}: no error in {states:,} states", flush=True)
for fault, meaning in BACKLOG_FAULTS.items():
    assert not search("backlog.pml", link=1, fault=fault), f"Spin misses that {meaning}"
    print(f"found, as it must be: {meaning}", flush=True)
for ranks, rounds in ((2, 7), (3, 4)):
    states = search("channel.pml", ranks=ranks, rounds=rounds, fault=0)
    assert states, f"the model fails for {ranks} ranks: see the trail in {folder}"
    print(f"{ranks} ranks, {rounds} rounds: no error in {states:,} states", flush=True)
for fault, meaning in FAULTS.items():
    states = search("channel.pml", ranks=3 if fault == 5 else 2, rounds=5, fault=fault)
    assert not states, f"Spin misses that {meaning}"
    print(f"found, as it must be: {meaning}", flush=True)
