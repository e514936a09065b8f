# rattler-build build --recipe packaging/conda --channel conda-forge [--variant mpi=mpich]

context:
  version: 2.0.0

package:
  name: lpf
  version: ${{ version }}

source:
  path: ../..

build:
  string: ${{ mpi }}_h${{ hash }}_0
  skip: not linux
  script:
    - >-
      cmake -S . -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DLPF_WITH_GPU=OFF
      "-DCMAKE_INSTALL_PREFIX=$PREFIX" "-DCMAKE_PREFIX_PATH=$PREFIX;$BUILD_PREFIX"
      "-DCMAKE_C_COMPILER=$PREFIX/bin/gcc" "-DCMAKE_CXX_COMPILER=$PREFIX/bin/g++"
      "-DMPI_C_COMPILER=$PREFIX/bin/mpicc"
    - cmake --build build --parallel "$CPU_COUNT" --target lpf_installed
    - cmake --install build --strip

requirements:
  build:
    - cmake >=3.22
    - ninja
    - pkg-config
    - help2man
    # For its headers, which conda-forge's libfabric 2 lacks. Both versions are libfabric.so.1.
    - libfabric 1.*
  host:
    # Not in "build": lpfcc runs the compiler that built LPF, so its path must be below the prefix.
    - gxx
    - sysroot_${{ target_platform }} 2.28.*
    - ${{ mpi }}
    - fmt
    - libhwloc
    - libfabric1
    - rdma-core
    - libsodium
    - elfutils
    - nlohmann_json
    # For the Requires.private of the pkg-config files above.
    - libxml2-devel
    - zlib
    - zstd
    - liblzma-devel
    - bzip2
  run:
    - ${{ pin_compatible("gxx", upper_bound="x") }}
    - libfabric1
    - __glibc >=2.28

tests:
  - files:
      source:
        - post-install/
    requirements:
      run:
        - cmake
        - make
        - pkg-config
    script:
      - test "$(lpfrun -version)" = "LPF ${{ version }}"
      # conda pads each path that it relocates in a binary with NUL bytes.
      - test "$({ lpfcc -show; lpfinfo; } | tr -cd '\0' | wc -c)" = 0
      - post-install/run "$PREFIX"

about:
  summary: Lightweight Parallel Foundations, a bulk-synchronous parallel runtime
