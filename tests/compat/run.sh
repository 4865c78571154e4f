#!/usr/bin/env bash
# run.sh KALDI-BIN [OPTION...]: judges build/bin against real Kaldi, on every case but those in not_yet.txt.
set -euo pipefail
kaldi=$(realpath "${1:?usage: $0 KALDI-BIN [OPTION...]}")
shift
cd "$(dirname "$0")/../.."
tools/setup.sh python
suite=(build/venv/bin/python tests/compat/against_kaldi.py)

not_yet="@($(grep '^[^#]' tests/compat/not_yet.txt | paste -sd'|'))"
cases=$("${suite[@]}" --list)
only=()
for name in $cases; do
  # shellcheck disable=SC2053  # It is a pattern.
  [[ $name == $not_yet ]] || only+=("--only=$name")
done
"${suite[@]}" --bin build/bin --kaldi "$kaldi" "${only[@]}" "$@"
