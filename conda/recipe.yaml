# rattler-build build --recipe conda --variant-config conda/variants.yaml --channel conda-forge
package:
  name: allfold
  version: 0.2.0

source:
  path: ..

build:
  string: ${{ mpi }}_py${{ python | version_to_buildstring }}_h${{ hash }}
  script:
    - cmake -B objects -G Ninja $CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX=$PREFIX
      -DALLFOLD_BUILD_TESTS=OFF -DALLFOLD_CUDA=OFF -DALLFOLD_MPI=ON
    - cmake --build objects
    - cmake --install objects
    # The command and the drop-in are installed already.
    - $PYTHON -m pip install --no-build-isolation --no-deps --config-settings=build-dir=objects
      --config-settings=cmake.define.ALLFOLD_BUILD_COMMAND=OFF .

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - cmake
    - ninja
  host:
    - ${{ mpi }}
    - cli11
    - fmt
    - libhwloc
    - libhwy
    - libnetcdf
    - nanobind
    - nlohmann_json
    - pip
    - python
    - scikit-build-core
    - ucx
    - xxhash
    - zstd
  run:
    - libgomp
    - mpi4py
    - numpy >=1.24
    - python

tests:
  - script:
      - export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 # Packages are often built in containers.
      - allfold info
      - mpiexec -n 2 allfold bench --quick --max-size 1KiB allreduce
      - mpiexec -n 2 python tests/package/use_wheel.py $PREFIX
    files:
      source:
        - tests/package/use_wheel.py

about:
  license: Apache-2.0
  license_file: LICENSE
  summary: Fast, safe reductions for MPI, PyTorch, files of floats and graphs
