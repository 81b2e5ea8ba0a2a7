"""Prints a model of what compression gains in a long allreduce of floats, by link rate."""

import math

# One thread's bytes per second, and the seven fields' mean ratio at 1e-3: release 0.1.0.
ADD_VALUES = 4.9e9
DECOMPRESS = 12.1e9
RATIO = 8.0
HOP = 2.4e-6
LINK_GBITS = [10, 25, 100, 400]
RANKS = [8, 64, 256, 1024]


def ratio_of_sums(ranks: int) -> float:
    """Each rank's grid is `ranks` times finer, and a sum of unrelated fields grows as the root."""
    return 32 / (32 / RATIO + 1.5 * math.log2(ranks))


def verdict(ranks: int, gbits: int) -> str:
    part = (ranks - 1) / ranks
    # Seconds for each byte of the message. Coding overlaps the transfers.
    plain = 2 * part / (gbits * 1e9 / 8)
    compressed = max(plain / ratio_of_sums(ranks), part / ADD_VALUES + 1 / DECOMPRESS)
    if compressed >= plain:
        return f"{plain / compressed:.2f}, never"
    # A vote and twice round the ring, against halving and doubling.
    more_hops = 2 * (ranks - 1) - math.log2(ranks)
    break_even = more_hops * HOP / (plain - compressed)
    return f"{plain / compressed:.2f}, from {break_even / 2**20:.2g} MiB"


def main() -> None:
    print("| Ranks | Ratio |", " | ".join(f"{gbits} Gbit/s" for gbits in LINK_GBITS), "|")
    print("|---" * (2 + len(LINK_GBITS)) + "|")
    for ranks in RANKS:
        cells = [verdict(ranks, gbits) for gbits in LINK_GBITS]
        print(f"| {ranks} | {ratio_of_sums(ranks):.1f} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
