#!/usr/bin/env bash
# run.sh KALDI-BIN [OPTION...]: judges build/bin against real Kaldi. The options are against_kaldi.py's.
set -euo pipefail
kaldi=$(realpath "${1:?usage: $0 KALDI-BIN [OPTION...]}")
shift
cd "$(dirname "$0")/../.."
tools/setup.sh python
build/venv/bin/python tests/compat/against_kaldi.py --bin build/bin --kaldi "$kaldi" "$@"
