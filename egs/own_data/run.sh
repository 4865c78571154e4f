#!/usr/bin/env bash
# Trains a recogniser on one Kaldi data directory, and tests it on another. See docs/recipes.md.
# shellcheck source=egs/steps.sh
source "$(dirname -- "$0")/../steps.sh"

exp=exp/own_data
parse_options "TRAIN-DIR TEST-DIR LEXICON" "$@"
((${#arguments[@]} == 3)) || { usage >&2; exit 1; }
data=([train]=$(absolute "${arguments[0]}") [test]=$(absolute "${arguments[1]}"))
lexicon=$(absolute "${arguments[2]}")
need_files "$lexicon"

if begin_stage 0 "checking the data directories and the lexicon"; then
  for file in {"${data[train]}","${data[test]}"}/{wav.scp,text,utt2spk}; do
    [[ -s $file ]] || die "$file is missing or empty"
  done
  logged lexicon "$bin/senone-pdfs" "$lexicon" >/dev/null
fi
run_stages
