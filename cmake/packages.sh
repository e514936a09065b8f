# shellcheck shell=bash
# Detects missing Debian packages and installs them. Sourced by bootstrap.sh and the scripts in
# .ci/.

missing_packages=()

# require_program PROGRAM PACKAGE...
require_program() {
  command -v "$1" >/dev/null || missing_packages+=("${@:2}")
}

# require_header HEADER PACKAGE: accepts the header wherever the compiler or CMake finds it.
require_header() {
  local prefixes prefix
  IFS=: read -ra prefixes <<<"${CMAKE_PREFIX_PATH:-}:/usr/local:/usr"
  for prefix in "${prefixes[@]}"; do
    if [[ -e $prefix/include/$1 ]]; then return; fi
  done
  "${CXX:-c++}" -E -x c++ - <<<"#include <$1>" &>/dev/null || missing_packages+=("$2")
}

# Installs missing_packages. On failure, prints their names and returns 1.
install_missing_packages() {
  local packages=("${missing_packages[@]}") as_root=(env DEBIAN_FRONTEND=noninteractive)
  missing_packages=()
  if ((${#packages[@]} == 0)); then return; fi
  if ! command -v apt-get >/dev/null; then
    echo "Please install your system's equivalents of Debian's ${packages[*]}" >&2
    return 1
  fi
  echo "Missing, to be installed with apt-get: ${packages[*]}" >&2
  if ((EUID != 0)); then
    if [[ -t 0 ]]; then as_root=(sudo "${as_root[@]}"); else as_root=(sudo -n "${as_root[@]}"); fi
  fi
  if "${as_root[@]}" true 2>/dev/null; then
    # One unreachable source fails the update, but need not fail the installation.
    "${as_root[@]}" apt-get -qq update </dev/null >&2 || true
    "${as_root[@]}" apt-get -qq install --no-install-recommends "${packages[@]}" </dev/null >&2 &&
      return
  fi
  echo "Could not install them. As root, run: apt-get install ${packages[*]}" >&2
  return 1
}
