#!/usr/bin/env bash
# Configures LPF, or also builds it and runs a demo, the tests or the benchmarks.
set -euo pipefail

source_dir=$(CDPATH='' cd -- "$(dirname -- "$(readlink -f -- "$0")")" && pwd -P)
# shellcheck source=cmake/packages.sh
source "$source_dir/cmake/packages.sh"

usage() {
  cat <<'EOF'
Usage: bootstrap.sh [options] [CMake arguments]

These install missing packages (Debian, Ubuntu), build in LPF's directory build/, and run:
  --demo [FILE]         PageRank on the edge list FILE, or on a generated graph
  --test                the tests, except the slow ones
  --bench [ARGS...]     the benchmarks; all further arguments are passed to them

Without one of them it configures the current directory for "make" and "make install".
  --prefix=DIR          where to install (default: the current directory)
  --release, --debug    build type (default: release)
  --functests           build the tests too
  --enable-doc          install the API reference as well as the man pages
  --disable-doc         neither
  --with-mpicc=PROGRAM  the MPI to use; naming one of its three programs is enough
  --with-mpicxx=PROGRAM
  --with-mpiexec=PROGRAM
  --with-cmake=PROGRAM
  --config-name=NAME    sets LPF_CONFIG_NAME
  --reconfig            discard the cached settings
  --help

Accepted and ignored: --debug2, --perftests[=LIST], --with-hwloc=DIR, --without-hwloc.
From the first argument without "--" on, arguments go to CMake.
EOF
}

fail() {
  echo "bootstrap.sh: $1" >&2
  exit 1
}

action=configure
action_arguments=()
cmake=cmake
cmake_arguments=()
mpi_programs=()
reconfig=false

set_action() {
  [[ $action == configure ]] || fail "give only one of --demo, --test and --bench"
  action=$1
}

parse_arguments() {
  while [[ ${1:-} == --* ]]; do
    # The shell does not expand a tilde after "=".
    local value=${1#*=}
    if [[ $value == \~ || $value == \~/* ]]; then value=$HOME${value:1}; fi
    case $1 in
      --*=) fail "$1 needs a value" ;;
      --demo)
        set_action demo
        if (($# > 1)) && [[ $2 != -* ]]; then
          [[ -r $2 && ! -d $2 ]] || fail "cannot read the file '$2'"
          action_arguments=("$2")
          shift
        fi
        ;;
      --test) set_action test ;;
      --bench)
        set_action bench
        action_arguments=("${@:2}")
        return
        ;;
      --prefix=*) cmake_arguments+=("-DCMAKE_INSTALL_PREFIX=$(realpath -ms -- "$value")") ;;
      --release) cmake_arguments+=(-DCMAKE_BUILD_TYPE=Release) ;;
      --debug) cmake_arguments+=(-DCMAKE_BUILD_TYPE=Debug) ;;
      --functests | --functests=i-agree-with-googletest-license) cmake_arguments+=(-DLPF_BUILD_TESTS=ON) ;;
      --with-mpicc=*) mpi_programs+=("-DMPI_C_COMPILER=$(find_program "$value")") ;;
      --with-mpicxx=*) mpi_programs+=("-DMPI_CXX_COMPILER=$(find_program "$value")") ;;
      --with-mpiexec=*) mpi_programs+=("-DMPIEXEC_EXECUTABLE=$(find_program "$value")") ;;
      --with-cmake=*) cmake=$(find_program "$value") ;;
      --config-name=*) cmake_arguments+=("-DLPF_CONFIG_NAME=$value") ;;
      --reconfig) reconfig=true ;;
      --debug2 | --perftests | --perftests=* | --with-hwloc=* | --without-hwloc) ;;
      --enable-doc) cmake_arguments+=(-DLPF_BUILD_MAN=ON -DLPF_INSTALL_REFERENCE=ON) ;;
      --disable-doc) cmake_arguments+=(-DLPF_BUILD_MAN=OFF -DLPF_INSTALL_REFERENCE=OFF) ;;
      --help)
        usage
        exit
        ;;
      --prefix | --with-mpicc | --with-mpicxx | --with-mpiexec | --with-cmake | --config-name)
        fail "write $1=VALUE"
        ;;
      *) fail "unknown option '$1' (--help lists them)" ;;
    esac
    shift
  done
  cmake_arguments+=("$@")
}

find_program() {
  local path
  path=$(type -P -- "$1") || fail "there is no program '$1'"
  realpath -s -- "$path"
}

# Without an RDMA device, the ibverbs engine is tested in an emulated machine.
require_rdma_guest() {
  if compgen -G '/sys/class/infiniband/*' >/dev/null; then return; fi
  require_program qemu-system-x86_64 qemu-system-x86
  require_program busybox busybox-static
  require_program cpio cpio
  require_program kmod kmod
  require_program xz xz-utils
}

# unpack_fmt DIRECTORY: the distribution's packages, which apt-get downloads for any user.
unpack_fmt() {
  local packages package
  read -ra packages < <(apt-cache depends --important libfmt-dev | grep -o 'libfmt[a-z0-9-]*' | xargs)
  ((${#packages[@]} > 0)) || return
  mkdir -p -- "$1" && (cd -- "$1" && apt-get -qq download "${packages[@]}") || return
  for package in "$1"/*.deb; do
    dpkg-deb --extract "$package" "$1" && rm -- "$package" || return
  done
}

# install_without_root PACKAGE...: provides fmt if that is all, and otherwise says how and exits.
install_without_root() {
  # Not in build/: CMake omits directories of the project from the run path.
  local directory=${HOME:-}/.lpf/fmt package names=()
  if [[ $* == libfmt-dev ]] &&
    { [[ -e $directory/usr/include/fmt/core.h ]] || unpack_fmt "$directory" 2>/dev/null; }; then
    echo "Continuing without root: using the copy of libfmt-dev in $directory" >&2
    export CMAKE_PREFIX_PATH=$directory/usr${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
    return
  fi
  local -A conda_names=([g++]=gxx [libfmt-dev]=fmt [nlohmann-json3-dev]=nlohmann_json
    [libgtest-dev]=gtest [libgmock-dev]=gmock [librapidcheck-dev]=rapidcheck)
  for package; do names+=("${conda_names[$package]:-$package}"); done
  cat >&2 <<EOF
Without root, load your site's modules for them, or run these commands (mamba and micromamba take
the same arguments). Then run bootstrap.sh again.
  conda create -y -p ~/.lpf/conda -c conda-forge ${names[*]}
  export PATH=~/.lpf/conda/bin:\$PATH CMAKE_PREFIX_PATH=~/.lpf/conda
EOF
  exit 1
}

install_dependencies() {
  require_program "${CXX:-c++}" g++
  require_program make make
  require_program "$cmake" cmake
  require_header fmt/core.h libfmt-dev
  if [[ $action == test ]]; then
    require_header nlohmann/json.hpp nlohmann-json3-dev
    require_header gtest/gtest.h libgtest-dev
    require_header gmock/gmock.h libgmock-dev
    require_header rapidcheck.h librapidcheck-dev
  fi
  local required_packages=("${missing_packages[@]}")
  install_missing_packages || install_without_root "${required_packages[@]}"

  if [[ $action == demo ]]; then return; fi
  if ((${#mpi_programs[@]} == 0)); then require_program mpicc libopenmpi-dev openmpi-bin; fi
  PATH=$PATH:/usr/sbin:/sbin require_program ip iproute2
  require_program pkg-config pkgconf
  require_header hwloc.h libhwloc-dev
  require_header infiniband/verbs.h libibverbs-dev
  require_header rdma/fabric.h libfabric-dev
  require_header fftw3.h libfftw3-dev
  if [[ $action == bench ]]; then require_header fftw3-mpi.h libfftw3-mpi-dev; fi
  require_header valgrind/memcheck.h valgrind
  require_header sodium.h libsodium-dev
  require_header elfutils/libdwfl.h libdw-dev
  require_header nlohmann/json.hpp nlohmann-json3-dev
  if [[ $action == test ]]; then
    require_program help2man help2man
    require_header relacy/relacy.hpp relacy-dev
    require_rdma_guest
  fi
  install_missing_packages || echo "Continuing: the features that need them are disabled." >&2
}

# configure BUILD_DIR DEFAULT_CMAKE_ARGUMENT...
configure() {
  if $reconfig; then rm -rf -- "$1/CMakeCache.txt" "$1/CMakeFiles"; fi
  # Cache entries of another MPI would override the new selection.
  local unset_options=()
  if ((${#mpi_programs[@]} > 0)); then unset_options=(-U 'MPI*' -U '*_OPEN_MPI' -U '*_SHMEM_LIBRARY'); fi
  "$cmake" -S "$source_dir" -B "$1" "${unset_options[@]}" "${mpi_programs[@]}" "${@:2}" "${cmake_arguments[@]}"
}

configure_current_directory() {
  local directory
  directory=$(pwd -P)
  [[ $directory != "$source_dir" ]] ||
    fail "run this from a build directory (mkdir build; cd build; ../bootstrap.sh), or try --demo"
  command -v "$cmake" >/dev/null || fail "cmake is missing: install it, or give --with-cmake"
  configure "$directory" "-DCMAKE_INSTALL_PREFIX=$directory" -DCMAKE_BUILD_TYPE=Release \
    -DLPF_BUILD_TESTS=OFF
  echo 'Now run "make" and "make install".'
}

build_and_run() {
  local build_dir=$source_dir/build jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
  local options=() targets=(all) command
  case $action in
    demo)
      targets=(lpfrun pagerank)
      command=("$build_dir/bin/lpfrun" "$build_dir/examples/pagerank")
      ;;
    test)
      options=(-DLPF_BUILD_TESTS=ON)
      command=("${cmake%cmake*}ctest${cmake##*cmake}" --test-dir "$build_dir" --parallel "$jobs"
        --label-exclude slow --output-on-failure --no-tests=error)
      ;;
    bench)
      options=(-DLPF_BUILD_BENCH=ON)
      targets=(lpf-bench)
      command=("$build_dir/bench/lpf-bench")
      ;;
  esac
  install_dependencies
  # Standard output is reserved for the results.
  configure "$build_dir" "${options[@]}" >&2
  "$cmake" --build "$build_dir" --parallel "$jobs" --target "${targets[@]}" >&2
  exec "${command[@]}" "${action_arguments[@]}"
}

parse_arguments "$@"
if [[ $action == configure ]]; then configure_current_directory; else build_and_run; fi
