#!/usr/bin/env bash
# Trains a recogniser on synthetic digit strings, and tests it on other synthetic voices. See docs/recipes.md.
# shellcheck source=egs/steps.sh
source "$(dirname -- "$0")/../steps.sh"

exp=exp/demo sample_rate=8000 models=(rnn) epochs=10
options_of[rnn]+=" --num-threads=1" # One is enough, and several wait for each other on a busy machine.
parse_options "" "$@"
((${#arguments[@]} == 0)) || die "unexpected argument ${arguments[0]}; see --help"
data=([train]=$exp/data/train [test]=$exp/data/test)

digits=(zero one two three four five six seven eight nine)
accents=(en-us en-gb en-gb-scotland en-029)
train_voices=(m1 m2 m3 m4 m5 m6 m7 f1 f2 f3 f4 f5 klatt klatt2 klatt3 Alex Alicia Andy Annie Denis Gene Lee Mario
  adam anika aunty boris croak david ed grandma grandpa iven john linda max)
test_voices=(Andrea Michael belinda benjamin norbert paul quincy robert steph travis)

# say SET SPEAKER UTTERANCE NOISE-BITS ESPEAK-OPTION...: dithering to a few bits adds white noise.
say() {
  local speed=$((140 + RANDOM % 60)) gap=$((RANDOM % 4)) words=() n
  for ((n = 1 + RANDOM % 6; n > 0; n--)); do words+=("${digits[RANDOM % 10]}"); done
  espeak-ng "${@:5}" -s "$speed" -g "$gap" -z --stdout "${words[*]}" |
    sox -R -V1 -t wav - "$exp/audio/$3.wav" rate "$sample_rate" pad 0.1 0.1 dither -p "$4"
  add_utterance "$1" "$3" "$2" "${words[*]}"
}

# speak SET VOICE...: a speaker is a voice in one accent, with its own pitch and level of noise.
speak() {
  local voice accent pitch bits i
  new_data_dir "$1"
  for voice in "${@:2}"; do
    for accent in "${accents[@]}"; do
      pitch=$((30 + RANDOM % 40)) bits=$((6 + RANDOM % 4))
      for i in {1..8}; do say "$1" "$voice-$accent" "$voice-$accent-$i" "$bits" -v "$accent+$voice" -p "$pitch"; done
    done
  done
}

echo "This speech is synthetic: espeak-ng speaks it. It is much easier than real speech, for which see egs/fsdd."
if begin_stage 0 "digit strings in ${#train_voices[@]} voices for training, and ${#test_voices[@]} others for testing"; then
  need espeak-ng sox
  RANDOM=1
  speak train "${train_voices[@]}"
  speak test "${test_voices[@]}"
fi
run_stages
