#!/usr/bin/env bash
# run.sh BUILD SECONDS [TARGET...]: fuzzes those targets, or all, and stops at the first fault.
# BUILD/corpus keeps what a run has learned for the next. BUILD/logs gets the logs, and BUILD/findings the inputs.
set -euo pipefail
build=$(realpath "$1") seconds=$2 targets=("${@:3}")
cd "$(dirname "$0")/../.."

mkdir -p "$build"/{logs,findings}
"$build/bin/senone-fuzz-seeds" tests/model/stored "$build/corpus"
((${#targets[@]})) || mapfile -t targets < <(ls "$build/corpus")

# Tags and keys are compared in any case, which hides them from libFuzzer.
grep -ohE '<[A-Za-z/!]+>|--[a-z0-9-]+|\b[A-Z]{7,}\b' docs/{components,formats,training,tnet}.md |
  sort -u | sed 's/.*/"&"/' >"$build/dictionary"

ASAN_SYMBOLIZER_PATH=$(command -v llvm-symbolizer-22)
export ASAN_SYMBOLIZER_PATH

# In memory, as every input is written to files.
TMPDIR=$(mktemp -d -p /dev/shm)
export TMPDIR
trap 'rm -r "$TMPDIR"' EXIT

for target in "${targets[@]}"; do
  log=$build/logs/$target.log
  if ! SENONE_FUZZ_TARGET=$target "$build/bin/senone-fuzz" "$build/corpus/$target" -dict="$build/dictionary" \
    -max_total_time="$seconds" -max_len=4096 -len_control=100 -timeout=10 -rss_limit_mb=2048 -malloc_limit_mb=512 \
    -entropic_scale_per_exec_time=1 -close_fd_mask=1 -artifact_prefix="$build/findings/$target-" 2>"$log"; then
    grep -v '^#[0-9]' "$log" | tail -n 60
    echo "fuzz: to see it again, run SENONE_FUZZ_TARGET=$target $build/bin/senone-fuzz INPUT"
    exit 1
  fi
  echo "$target: $(grep -w DONE "$log")"
done
