#!/usr/bin/env bash
# lint.sh [FOLDER...]: runs every linter; given folders such as src/io, runs only clang-tidy, on those.
# lint.sh --format: reformats the C++ and CUDA sources.
set -euo pipefail
cd "$(dirname "$0")/.."

# clang-tidy spends its time in the system headers, so it gets each folder as one translation unit, which is
# several times quicker. File-private names must therefore differ within a folder.
tidy() {
  local folder=$1 unit=build/lint/${1//\//-}.cc source
  for source in "$folder"/*.cc; do
    printf '#define main main_%s\n#include "%s"\n#undef main\n' "${source//[^a-z0-9]/_}" "$source"
  done >"$unit"
  clang-tidy-19 --quiet "$unit" -- -std=c++20 -fopenmp -fno-caret-diagnostics -I. -Isrc -Itests -isystem build/lint \
    -DSPDLOG_COMPILED_LIB -DSPDLOG_FMT_EXTERNAL -DSENONE_VERSION='""' -DSENONE_WITH_CUDA=1 \
    -DSENONE_BIN_DIR='""'
}

tidy_all() {
  mkdir -p build/lint
  # Installing clang's own omp.h would remove other versions of it. GCC's does, less one attribute.
  sed 's/__malloc__ (omp_free),//' "$(g++ -print-file-name=include/omp.h)" >build/lint/omp.h
  export -f tidy
  # shellcheck disable=SC2016  # The inner shell expands it.
  printf '%s\n' "$@" | xargs -P "${JOBS:-$(nproc)}" -n 1 bash -c 'tidy "${1%/}"' tidy
}

mapfile -t cpp < <(find src tests -name '*.cc' -o -name '*.h' -o -name '*.cu' -o -name '*.cuh')
if [[ ${1:-} == --format ]]; then
  clang-format-19 -i "${cpp[@]}"
elif (($#)); then
  tidy_all "$@"
else
  clang-format-19 --dry-run --Werror "${cpp[@]}"
  git ls-files -z --cached --others --exclude-standard '*.sh' .ci/run | xargs -0 shellcheck --external-sources
  build/venv/bin/ruff check
  git ls-files -z --cached --others --exclude-standard '*.py' ':!tests' | xargs -0 build/venv/bin/mypy
  mapfile -t folders < <(find tests src -name '*.cc' -printf '%h\n' | sort -ru)
  tidy_all "${folders[@]}"
fi
