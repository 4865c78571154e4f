#!/usr/bin/env bash
# Trains four recognisers on the Free Spoken Digit Dataset, from its audio and words alone. See README.md.
# shellcheck source=egs/steps.sh
source "$(dirname -- "$0")/../steps.sh"

exp=exp/fsdd_audio sample_rate=8000 models=(dnn rnn lstm blstm) test_sets=(dev test test_unseen)
parse_options "[CORPUS]" "$@"
((${#arguments[@]} <= 1)) || die "unexpected argument ${arguments[1]}; see --help"
for set in train "${test_sets[@]}"; do data[$set]=$exp/data/$set; done

url=${FSDD_URL:-https://github.com/Jakobovski/free-spoken-digit-dataset.git}
digits=(zero one two three four five six seven eight nine)
seen=(jackson lucas nicolas theo yweweler)

# Links $exp/audio/recordings to the wavs. CORPUS is a checkout, its folder of recordings or a tar file of that.
find_recordings() {
  local corpus=$exp/corpus
  mkdir -p "$exp/audio"
  if ((${#arguments[@]} == 0)); then
    [[ -e $corpus/recordings ]] || { need git; git clone --depth 1 -- "$url" "$corpus"; }
  elif [[ -f ${arguments[0]} ]]; then
    mkdir -p "$corpus"
    tar --extract --file="$(absolute "${arguments[0]}")" --no-unquote --directory="$corpus"
  else
    corpus=$(absolute "${arguments[0]}")
  fi
  [[ ! -d $corpus/recordings ]] || corpus+=/recordings
  [[ -e $corpus/0_george_0.wav ]] || die "$corpus does not hold FSDD's recordings, such as 0_george_0.wav"
  [[ $corpus -ef $exp/audio/recordings ]] || ln -sfn "$corpus" "$exp/audio/recordings"
}

# join_digits SET FIRST LAST SPEAKER...: joins the takes FIRST to LAST of each digit, in a random order, into
# strings of 1 to 7 digits with pauses between them.
join_digits() {
  local set=$1 first=$2 last=$3 speaker takes count utterance files words i n
  new_data_dir "$set"
  for speaker in "${@:4}"; do
    takes=() count=1000
    for ((i = first; i <= last; i++)); do takes+=({0..9}"_${speaker}_$i.wav"); done
    while ((${#takes[@]})); do
      utterance=$speaker-$set-$((count++)) files=(pause100.wav) words=()
      for ((n = 1 + RANDOM % 7; n > 0 && ${#takes[@]} > 0; n--)); do
        i=$((RANDOM % ${#takes[@]}))
        files+=("recordings/${takes[i]}" "pause$((n > 1 ? 20 + RANDOM % 3 * 40 : 100)).wav")
        words+=("${digits[${takes[i]%%_*}]}")
        takes[i]=${takes[-1]}
        unset 'takes[-1]'
      done
      (cd "$exp/audio" && sox -R "${files[@]}" "$utterance.wav")
      add_utterance "$set" "$utterance" "$speaker" "${words[*]}"
    done
  done
}

if begin_stage 0 "joining FSDD's recordings into digit strings"; then
  need sox
  find_recordings
  for ms in 20 60 100; do
    sox -R -r 8000 -n -b 16 "$exp/audio/pause$ms.wav" synth "$((8 * ms))s" whitenoise vol 0.0004
  done
  RANDOM=1
  join_digits train 10 49 "${seen[@]}"
  join_digits dev 5 9 "${seen[@]}"
  join_digits test 0 4 "${seen[@]}"
  join_digits test_unseen 0 49 george
fi
run_stages
