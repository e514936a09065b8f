# shellcheck shell=bash
# Functions for the scripts in .ci/. Every step runs, and print_summary fails if any step failed.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
root=$(pwd -P)
jobs=$(nproc)
# shellcheck source=cmake/packages.sh
source cmake/packages.sh

# With paths made relative, builds that differ only in their MPI share most objects.
export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache
export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
export UBSAN_OPTIONS=print_stacktrace=1

step_count=0
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The command runs in a subshell that stops at its first error.
run_step() {
  if [[ ! $1 =~ ${step_pattern:-} ]]; then return; fi
  local start=$SECONDS status result=ok
  printf '\n==== %s\n' "$1"
  (
    set -e
    "${@:2}"
  )
  status=$?
  if ((status != 0)); then result=FAILED; fi
  if ((status == 77)); then result=skip; fi
  printf '%-6s %5d s  %s\n' "$result" $((SECONDS - start)) "$1" >>"$scratch/summary"
}

# step NAME COMMAND...
step() {
  if [[ ! $1 =~ ${step_pattern:-} ]]; then return; fi
  ((++step_count))
  run_step "$@"
}

# step_in_background NAME COMMAND...: runs at the lowest priority; print_summary prints its output.
step_in_background() {
  ((++step_count))
  (
    renice -n 19 -p "$BASHPID" >/dev/null
    run_step "$@"
  ) &>"$scratch/log.$step_count" &
}

print_summary() {
  wait
  find "$scratch" -maxdepth 1 -name 'log.*' -exec cat {} +
  printf '\n==== Summary, after %d s\n' "$SECONDS"
  cat "$scratch/summary"
  ((step_count > 0 && $(grep -cE '^(ok|skip)' "$scratch/summary") == step_count))
}

# Requires each MPI by its own name, since either one provides "mpicc".
require_build_tools() {
  require_program g++ g++
  require_program git git
  require_program ccache ccache
  require_program mpicc.openmpi libopenmpi-dev openmpi-bin
  require_program mpicc.mpich libmpich-dev mpich
}

# The README's command. It also installs the libraries that the other builds need.
run_default_tests() {
  ./bootstrap.sh --test --with-mpicc=mpicc.openmpi -DLPF_WERROR=ON -DLPF_BUILD_BENCH=ON
}

# [target=TARGET] build DIRECTORY BOOTSTRAP_ARGUMENT...
build() {
  mkdir -p "$1"
  (cd "$1" && "$root/bootstrap.sh" --functests --prefix=installed "${@:2}" -DLPF_WERROR=ON)
  cmake --build "$1" --parallel "$jobs" --target "${target:-all}"
}

# build_sanitized DIRECTORY SANITIZERS BOOTSTRAP_ARGUMENT...: with assertions, optimised with -O1.
build_sanitized() {
  build "$1" --debug "${@:3}" "-DLPF_SANITIZE=$2" -DLPF_WITH_GPU=OFF \
    "-DCMAKE_C_FLAGS_DEBUG=-O1 -g1" "-DCMAKE_CXX_FLAGS_DEBUG=-O1 -g1"
}

# run_tests DIRECTORY CTEST_ARGUMENT...
run_tests() {
  ctest --test-dir "$1" --parallel "$jobs" --output-on-failure --no-tests=error "${@:2}"
}

# The labels of the tests that do not use MPI.
# shellcheck disable=SC2034
readonly non_mpi_labels='^(pthread|unit)$'

# The tests with more than three processes, for builds in which they are slow and add little.
# shellcheck disable=SC2034
readonly large_job_tests='\.p([4-9]|[0-9][0-9]+)$'

# The tests that run on MPICH for every change. .ci/full runs the other process-engine tests.
# shellcheck disable=SC2034
readonly mpich_sample_tests='^api\.mpi|^(functional|tools.lpfrun)\.mpimsg|^api\.(hybrid-mixed|ofi|zero.counting.mpimsg)\.p3$|^progress.*(Mpi|Hosts)'

build_mpich() {
  build build-mpich --with-mpicc=mpicc.mpich -DLPF_WITH_GPU=OFF
}
