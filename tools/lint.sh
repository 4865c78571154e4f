#!/usr/bin/env bash
# lint.sh [UNIT...]: runs every linter; given folders such as src/io, or .cu files, only clang-tidy on those.
# lint.sh --format: reformats the C++ and CUDA sources.
set -euo pipefail
cd "$(dirname "$0")/.."

# tidy FOLDER or tidy FILE.cu. As in the build, a folder's C++ sources are one translation unit.
tidy() {
  local unit=$1 checks='' source
  local flags=(-I. -Isrc -Itests -DSPDLOG_COMPILED_LIB -DSPDLOG_FMT_EXTERNAL
    -DSENONE_VERSION='""' -DSENONE_BIN_DIR='""' -DSENONE_WITH_CUDA=1 -DONNX_ML=1 -DONNX_NAMESPACE=onnx -fno-caret-diagnostics)
  if [[ $1 == */mpi ]]; then flags+=(-DOMPI_SKIP_MPICXX -isystem "$(mpicxx --showme:incdirs | cut -d ' ' -f 1)"); fi
  if [[ $1 == */cuda* || $1 == */nccl ]]; then
    local toolkit
    toolkit=$(realpath "$(command -v nvcc)" 2>/dev/null) || { echo "lint: no nvcc, so $1 is left out" && return; }
    toolkit=${toolkit%/bin/nvcc}
    flags+=(-isystem "$toolkit/include" -isystem "$toolkit/include/cccl"
      -isystem "${CUTLASS_DIR:-build/deps/cutlass/cutlass_library/source}/include")
  fi
  if [[ $1 == *.cu ]]; then
    flags+=(-std=c++20 --cuda-path="$toolkit" --cuda-host-only -nocudalib -D_CG_CLUSTER_INTRINSICS_AVAILABLE)
    # Kernels keep registers in C arrays, index in 32 bits and take their arguments by value, on purpose.
    checks=-modernize-avoid-c-arrays,-bugprone-implicit-widening-of-multiplication-result,-performance-enum-size
    checks+=',-performance-unnecessary-value-param,-readability-*static*'
  else
    # Installing clang's own omp.h would remove other versions of it. GCC's does as well.
    flags+=(-std=c++23 -fopenmp -idirafter "$(g++ -print-file-name=include)")
    unit=build/lint/${1//\//-}.cc
    for source in "$1"/*.cc; do
      printf '#define main main_%s\n#include "%s"\n#undef main\n' "${source//[^a-z0-9]/_}" "$source"
    done >"$unit"
  fi
  clang-tidy-22 --quiet --checks="$checks" "$unit" -- "${flags[@]}"
}

tidy_all() {
  mkdir -p build/lint
  export -f tidy
  # shellcheck disable=SC2016  # The inner shell expands it.
  printf '%s\n' "$@" | xargs -P "${JOBS:-$(nproc)}" -n 1 bash -c 'tidy "${1%/}"' tidy
}

# The .cu files include only the headers that are listed for them, and those are plain C++20.
check_nvcc_headers() {
  local list=src/cumatrix/cuda/nvcc_headers.txt listed=() pattern unlisted
  while read -r pattern; do
    mapfile -t -O "${#listed[@]}" listed < <(compgen -G "src/$pattern")
  done < <(grep -v '^#' "$list")
  # -MG names the headers that are not found, and -nostdinc makes those all but Senone's own.
  unlisted=$(find src -name '*.cu' -exec g++ -M -MG -nostdinc -Isrc "${listed[@]}" -x c++ {} + | tr ' ' '\n' |
    grep -E '^(src|fmt|spdlog)/' | grep -v '^src/cumatrix/cuda/' | sort -u | comm -23 - <(printf '%s\n' "${listed[@]}" | sort))
  if [[ -n $unlisted ]]; then
    printf 'lint: nvcc would see these, which are not in %s:\n%s\n' "$list" "$unlisted" >&2
    return 1
  fi
  printf '#include "%s"\n' "${listed[@]}" | g++ -x c++ -std=c++20 -pedantic-errors -fsyntax-only -I. -Isrc -
}

mapfile -t cpp < <(find src tests egs tools -name '*.cc' -o -name '*.h' -o -name '*.cu' -o -name '*.cuh')
if [[ ${1:-} == --format ]]; then
  clang-format-22 -i "${cpp[@]}"
elif (($#)); then
  tidy_all "$@"
else
  clang-format-22 --dry-run --Werror "${cpp[@]}"
  git ls-files -z --cached --others --exclude-standard '*.sh' .ci/run | xargs -0 shellcheck --external-sources
  check_nvcc_headers
  build/venv/bin/ruff check
  git ls-files -z --cached --others --exclude-standard '*.py' ':!tests' | xargs -0 build/venv/bin/mypy
  mapfile -t units < <(find src tests egs tools -name '*.cu' -print -o -name '*.cc' -printf '%h\n' | sort -ru)
  tidy_all "${units[@]}"
fi
