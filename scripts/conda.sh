# shellcheck shell=bash
# `./dev` reads this in a conda environment where it cannot use apt. Packages then come from conda-forge,
# into environments under build/conda, as two MPIs cannot share one.
environments=$PWD/build/conda
# For each Debian package, an environment and what to install there.
declare -A conda_packages=(
  [g++]='main gxx=12 gcc=12 binutils' [gfortran]='main gfortran=12' [cmake]='main cmake' [ninja-build]='main ninja'
  [pkg-config]='main pkg-config' [ccache]='main ccache' [git]='main git' [shellcheck]='main shellcheck'
  [libhwy-dev]='main libhwy' [libcli11-dev]='main cli11' [libfmt-dev]='main fmt'
  [nlohmann-json3-dev]='main nlohmann_json' [libgtest-dev]='main gtest' [librapidcheck-dev]='main rapidcheck'
  [libxxhash-dev]='main xxhash' [libhwloc-dev]='main libhwloc' [libzstd-dev]='main zstd'
  [libbenchmark-dev]='main benchmark' [libnetcdf-dev]='main libnetcdf=*=nompi*' [libucx-dev]='main ucx'
  [libopenmpi-dev]='openmpi openmpi' [libmpich-dev]='mpich mpich gfortran' [python3]='openmpi python=3.12'
  [python3-numpy]='openmpi numpy' [python3-scipy]='openmpi scipy' [python3-matplotlib]='openmpi matplotlib-base'
  [python3-pytest]='openmpi pytest' [python3-mpi4py]='openmpi mpi4py' [python3-netcdf4]='openmpi netcdf4=*=nompi*'
  [clang-tidy-22]='tidy clang-tools=22 clang-22' [clang-format-19]='format clang-format=19'
)

# shellcheck disable=SC2034
python=$environments/openmpi/bin/python package_checks=(fetch tree) has_simgrid=OFF
export PATH=$environments/bin:$environments/main/bin:$PATH CMAKE_PREFIX_PATH=$environments/main
export CC=gcc CXX=g++ FC=gfortran OMPI_CC=gcc OMPI_CXX=g++ OMPI_FC=gfortran MPICH_CC=gcc MPICH_CXX=g++
export MPICH_FC=$environments/mpich/bin/gfortran # An older one cannot read its modules.
# The linker of conda-forge does not follow the run paths of libraries, and writes a kind of path
# that LD_LIBRARY_PATH cannot override.
export LDFLAGS="-Wl,-rpath-link,$environments/main/lib:$environments/openmpi/lib,--enable-new-dtags"
export PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
# Over UCX, MPICH 5.0 reads past a buffer in MPI_Init, which stops a sanitized program.
export MPIR_CVAR_CH4_NETMOD=ofi

# name_program PATH NAME [ARGUMENT] gives a program of an environment the name that it has on Debian.
name_program() {
  [[ -x $environments/$1 ]] || return 0
  printf '#!/usr/bin/env bash\nexec %s"$@"\n' "$(printf '%q ' "$environments/$1" "${@:3}")" >"$environments/bin/$2"
  chmod +x "$environments/bin/$2"
}

install_packages() {
  local package words environment program installer action
  local -A lacking=()
  installer=${MAMBA_EXE:-${CONDA_EXE:-micromamba}}
  mkdir -p "$environments/bin"
  for package; do
    read -r environment words <<<"${conda_packages[$package]-}"
    if [[ -n $words ]] && ! grep -qsxF -- "$words" "$environments/$environment.installed"; then
      lacking[$environment]+=$words$'\n'
    fi
  done
  for environment in "${!lacking[@]}"; do
    action=create
    [[ ! -d $environments/$environment ]] || action=install
    read -rd '' -a words <<<"${lacking[$environment]}" || true
    stage "install packages for $environment" "$installer" $action -q -y -p "$environments/$environment" \
      --override-channels -c conda-forge "${words[@]}"
    printf %s "${lacking[$environment]}" >>"$environments/$environment.installed"
  done
  for program in mpicc mpicxx mpif90 mpifort; do
    name_program openmpi/bin/$program $program.openmpi
    name_program mpich/bin/$program $program.mpich "-Wl,-rpath,$environments/mpich/lib"
  done
  name_program openmpi/bin/mpiexec mpiexec.openmpi
  name_program mpich/bin/mpiexec mpiexec.mpich
  name_program tidy/bin/clang-tidy clang-tidy-22
  name_program format/bin/clang-format clang-format-19
}
