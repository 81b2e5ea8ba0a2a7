#!/usr/bin/env bash
# Does the main jobs in the current folder, with the `allfold` and the `python` on the PATH.
# Usage: try_wheel.sh BUILD MPICC MPIEXEC, where BUILD is the one that the MPI must get, or
# try_wheel.sh alone for the jobs that must load no MPI.
set -euxo pipefail
here=$(dirname "$(readlink -f "$0")")

# prints PATTERN COMMAND...: the command succeeds, and a line of its output matches.
prints() {
  "${@:2}" 2>&1 | tee output
  grep -qE -- "$1" output
}

printf '\1\4' >a.bin
printf '\2\3' >b.bin
rm -f max.npy
reduce=(allfold reduce --op max --dtype u1 a.bin b.bin -o max.npy)
if (($# == 0)); then
  export LD_DEBUG=files LD_DEBUG_OUTPUT=$PWD/loaded
  "${reduce[@]}"
  python -c 'import numpy; numpy.save("field.npy", numpy.linspace(0, 1, 999))'
  allfold compress --compact --abs 1e-3 field.npy -o field.afz
  python -c 'import allfold; assert allfold.decompress(open("field.afz", "rb").read())[-1] > 0.999'
  unset LD_DEBUG
  grep -q libzstd loaded.*
  if grep libmpi loaded.*; then exit 1; fi
else
  launch=(timeout 120 "$3" -n 2)
  "$2" -o program "$here/sum.c"
  prints "^Chosen +the build for $1" allfold info ./program
  export ALLFOLD_REPORT=1
  prints 'MPI_Iallreduce served=1 ' "${launch[@]}" allfold run ./program
  prints 'MPI_Allreduce served=1 ' "${launch[@]}" allfold run python -c \
    'from mpi4py import MPI; import array; MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, array.array("d", [1]))'
  unset ALLFOLD_REPORT
  "${launch[@]}" python "$here/use_wheel.py" "$(dirname "$(dirname "$(command -v allfold)")")"
  prints 'geometric mean' "${launch[@]}" allfold bench --quick --max-size 1KiB allreduce
  "${launch[@]}" "${reduce[@]}"
fi
cmp <(tail -c 2 max.npy) <(printf '\2\4')
