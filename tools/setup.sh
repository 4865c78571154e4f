#!/usr/bin/env bash
# Installs what is missing for some of: build, recipes, package, test, fuzz, gcc13, lint, python.
# With nothing missing, it does nothing. System packages come from apt; the rest goes under build/.
set -euo pipefail
cd "$(dirname "$0")/.."
newer_tools=$PWD/build/deps/bin # The Makefile looks here first.
PATH=$newer_tools:$PATH

declare -A packages=(
  [build]="make ninja-build libdnnl-dev libboost-program-options-dev libspdlog-dev libxxhash-dev nlohmann-json3-dev"
  [recipes]="espeak-ng sox git ca-certificates"
  [package]="dpkg-dev file"
  [test]="libgtest-dev libgmock-dev"
  [fuzz]="clang-22 libclang-rt-22-dev llvm-22"
  [gcc13]=""
  [lint]="clang-format-22 clang-tidy-22 shellcheck"
  [python]="python3-venv"
)
packages[build]+=" libutf8proc-dev libsndfile1-dev libmpg123-dev libsoxr-dev libkissfft-dev zlib1g-dev libonnx-dev libprotobuf-dev libopenmpi-dev openmpi-bin"

die() {
  echo "setup: $*" >&2
  exit 1
}

apt_get() {
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@"
}

install_packages() {
  (($#)) || return 0
  if ! command -v apt-get >/dev/null; then
    echo "setup: there is no apt here; make sure that you have this system's equivalents of: $*"
    return
  fi
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "setup: installing ${missing[*]}"
  apt_get update
  apt_get install -y --no-install-recommends "${missing[@]}"
}

# install_wheels REQUIREMENTS FOLDER PIP-COMMAND...: a copy of the requirements marks a folder as complete.
install_wheels() {
  local requirements=$1 folder=$2
  shift 2
  echo "setup: installing $requirements in $folder"
  "$@" --quiet --disable-pip-version-check --requirement "$requirements"
  cp "$requirements" "$folder/requirements.txt"
}

# at_least VERSION OLDEST
at_least() { [[ -n $1 ]] && printf '%s\n' "$2" "$1" | sort --version-sort --check=quiet; }

compiler_fits() { at_least "$(${1} -dumpversion 2>/dev/null)" 13; }

# Prints the first of those packages that apt has in version 13 or later.
packaged_compiler() {
  local package version
  for package; do
    # A bare name that apt does not know would be taken as a regular expression.
    version=$(LC_ALL=C apt-cache policy "?exact-name($package)" | sed -nE 's/ *Candidate: ([0-9]+:)?([0-9].*)/\2/p')
    if at_least "$version" 13; then echo "$package" && return; fi
  done
}

provide_compiler() {
  if compiler_fits "${CXX:-c++}"; then return; fi
  [[ -z ${CXX:-} ]] || die "Senone needs GCC 13 or later, which CXX=$CXX is not"
  local names=(g++ g++-16 g++-15 g++-14 g++-13) name compiler=''
  for name in "${names[@]}"; do
    if [[ -z $compiler ]] && compiler_fits "$name"; then compiler=$name; fi
  done
  if [[ -z $compiler ]] && command -v apt-get >/dev/null; then
    apt_get update
    compiler=$(packaged_compiler "${names[@]}")
    [[ -z $compiler ]] || install_packages "$compiler"
  fi
  [[ -n $compiler ]] || die "Senone needs GCC 13 or later, and this system has no package of it. Install one, and" \
    "put it on the PATH as g++ or name it in CXX. Debian has it from version 13 on, and Ubuntu from 24.04."
  echo "setup: using $compiler"
  mkdir -p "$newer_tools"
  ln -sf "$(command -v "$compiler")" "$newer_tools/c++"
}

provide_cmake() {
  if at_least "$(cmake --version 2>/dev/null | sed -n '1s/.* //p')" 4.4; then return; fi
  install_packages python3-pip
  python3 -m pip --version &>/dev/null || die "Senone needs CMake 4.4 or later. Install it, or pip, which can fetch it."
  install_wheels tools/requirements-cmake.txt build/deps/cmake \
    python3 -m pip install --only-binary :all: --no-compile --upgrade --target build/deps/cmake
  mkdir -p "$newer_tools"
  ln -sf "$PWD"/build/deps/cmake/cmake/data/bin/{cmake,cpack,ctest} "$newer_tools"
  echo "setup: make will use this CMake; to call it yourself, put $newer_tools on the PATH"
}

has_nvcc() { [[ -n ${CUDACXX:-} || -x ${CUDA_HOME:-}/bin/nvcc ]] || command -v nvcc >/dev/null; }

wanted=()
for group; do
  read -ra names <<<"${packages[$group]?is not one of: ${!packages[*]}}"
  wanted+=("${names[@]}")
done
if [[ " $* " == *" build "* ]]; then
  provide_compiler
  provide_cmake
fi
install_packages "${wanted[@]}"

if [[ " $* " == *" build "* && -z ${CUTLASS_DIR:-} ]] && has_nvcc &&
  ! cmp -s tools/requirements-cuda.txt build/deps/cutlass/requirements.txt; then
  install_packages python3-pip
  install_wheels tools/requirements-cuda.txt build/deps/cutlass \
    python3 -m pip install --no-deps --no-compile --require-hashes --upgrade --target build/deps/cutlass
fi

if [[ " $* " == *" python "* ]] && ! cmp -s tools/requirements-dev.txt build/venv/requirements.txt; then
  python3 -m venv build/venv
  install_wheels tools/requirements-dev.txt build/venv build/venv/bin/pip install
fi

if [[ " $* " == *" gcc13 "* && ! -d build/deps/gcc13/include/spdlog ]]; then
  command -v micromamba >/dev/null || die "GCC 13 and fmt 12 come from conda-forge; install micromamba"
  echo "setup: installing GCC 13, fmt 12 and spdlog in build/deps/gcc13"
  micromamba create -q -y -p "$PWD/build/deps/gcc13" -c conda-forge gxx=13 fmt=12 'spdlog>=1.17'
fi
