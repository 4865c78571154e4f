#!/usr/bin/env bash
# Installs what is missing for some of: build, recipes, package, test, fuzz, lint, python.
# With nothing missing, it does nothing. System packages come from apt; the rest goes under build/.
set -euo pipefail
cd "$(dirname "$0")/.."

declare -A packages=(
  [build]="g++ make cmake ninja-build libdnnl-dev libboost-program-options-dev libspdlog-dev libxxhash-dev nlohmann-json3-dev"
  [recipes]="espeak-ng sox git ca-certificates"
  [package]="dpkg-dev file"
  [test]="libgtest-dev libgmock-dev"
  [fuzz]="clang-22 libclang-rt-22-dev llvm-22"
  [lint]="clang-format-22 clang-tidy-22 shellcheck"
  [python]="python3-venv"
)
packages[build]+=" libutf8proc-dev libsndfile1-dev libkissfft-dev zlib1g-dev libonnx-dev libprotobuf-dev libopenmpi-dev openmpi-bin"

install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "setup: there is no apt here; make sure that you have this system's equivalents of: $*"
    return
  fi
  local package missing=() sudo=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  echo "setup: installing ${missing[*]}"
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# install_wheels REQUIREMENTS FOLDER PIP-COMMAND...: a copy of the requirements marks a folder as complete.
install_wheels() {
  local requirements=$1 folder=$2
  shift 2
  echo "setup: installing $requirements in $folder"
  "$@" --quiet --disable-pip-version-check --requirement "$requirements"
  cp "$requirements" "$folder/requirements.txt"
}

wanted=()
for group; do
  read -ra names <<<"${packages[$group]?is not one of: ${!packages[*]}}"
  wanted+=("${names[@]}")
done
install_packages "${wanted[@]}"

if [[ " $* " == *" build "* && -z ${CUTLASS_DIR:-} ]] && command -v nvcc >/dev/null &&
  ! cmp -s tools/requirements-cuda.txt build/deps/cutlass/requirements.txt; then
  install_packages python3-pip
  install_wheels tools/requirements-cuda.txt build/deps/cutlass \
    python3 -m pip install --no-deps --no-compile --require-hashes --upgrade --target build/deps/cutlass
fi

if [[ " $* " == *" python "* ]] && ! cmp -s tools/requirements-dev.txt build/venv/requirements.txt; then
  python3 -m venv build/venv
  install_wheels tools/requirements-dev.txt build/venv build/venv/bin/pip install
fi
