# shellcheck shell=bash
# The steps that the recipes share; see docs/recipes.md. A recipe sources this file, changes the defaults below,
# calls parse_options, writes its data directories in stage 0, and calls run_stages.
# shellcheck source=egs/common.sh
source "$(dirname -- "$(realpath -- "${BASH_SOURCE[0]}")")/common.sh"

stage=0 exp=exp models=(lstm) epochs=20 passes=6 sample_rate=16000 oov=
lexicon=$egs/digits.lexicon
test_sets=(test)
declare -A data # The data directory of `train` and of each test set.

# The nnet-train options of each model. The aligner is small and sees little context, so that it cannot learn
# the flat start's mistakes by heart. It is too small to gain from threads or a GPU.
declare -A options_of=(
  [aligner]="--arch=dnn --layers=1 --width=128 --max-epochs=2 --num-threads=1 --use-gpu=no"
  [dnn]="--arch=dnn --layers=3 --width=256"
  [tdnn]="--arch=tdnn --layers=3 --width=192"
  [rnn]="--arch=rnn --layers=2 --width=192"
  [lstm]="--arch=lstm --layers=2 --width=128"
  [blstm]="--arch=blstm --layers=2 --width=96"
)

usage() {
  cat <<END
Usage: $0 [options] ${synopsis}[-- NNET-TRAIN-OPTION...]
Stages: 0 data, 1 features, 2 alignments, 3 training, 4 decoding.
  --stage N          The first stage to run (default: $stage)
  --exp DIR          Where everything is written (default: $exp)
  --models LIST      Some of dnn, tdnn, rnn, lstm and blstm (default: "${models[*]}")
  --epochs N         For each of those (default: $epochs)
  --passes N         Realignments after the flat start (default: $passes)
  --sample-rate HZ   The rate that audio is resampled to in stage 1 (default: $sample_rate)
  --oov WORD         The lexicon's word for those that it lacks (default: none)
END
}

# parse_options SYNOPSIS WORD...: sets the variables above, `arguments` and `train_options`.
parse_options() {
  synopsis=${1:+$1 }
  read_options "--stage --exp --models --epochs --passes --sample-rate --oov" "${@:2}"
  local word
  [[ $stage == [0-4] ]] || die "the stages are 0 to 4"
  for word in "$epochs" "$passes" "$sample_rate"; do
    [[ $word =~ ^[1-9][0-9]*$ ]] || die "$word is not a positive number"
  done
  for word in "${models[@]}"; do [[ -n ${options_of[$word]-} ]] || die "unknown model $word"; done
  [[ -x $bin/senone-fbank ]] || die "there is no $bin/senone-fbank: run 'make build', or set SENONE_BIN"
  exp=$(absolute "$exp") # So that no name under it reads as an option or a command.
}

need() {
  local program
  for program; do command -v "$program" >/dev/null || die "$program is missing: run 'tools/setup.sh recipes'"; done
}

# begin_stage N TITLE: announces a stage, or is false if --stage passes over it.
begin_stage() { ((stage <= $1)) && printf '[%3d s] Stage %d: %s\n' "$SECONDS" "$1" "$2"; }

# logged NAME COMMAND...: keeps the command's messages in a log. Its warnings, or its end on failure, are shown.
logged() {
  local log=$exp/log/$1.log
  mkdir -p "$exp/log"
  logged_to "$log" "${@:2}"
  grep -a -m 3 ^WARNING "$log" >&2 || true
}

# new_data_dir SET, then add_utterance SET UTTERANCE SPEAKER WORDS for each $exp/audio/UTTERANCE.wav.
new_data_dir() {
  mkdir -p "$exp/audio" "${data[$1]}"
  rm -f "${data[$1]}"/{wav.scp,utt2spk,text}
}

add_utterance() {
  printf '%s %s\n' "$2" "$exp/audio/$2.wav" >>"${data[$1]}/wav.scp"
  printf '%s %s\n' "$2" "$3" >>"${data[$1]}/utt2spk"
  printf '%s %s\n' "$2" "$4" >>"${data[$1]}/text"
}

# What the features of a set are made from.
sources_of() { (cd "${data[$1]}" && cat wav.scp utt2spk && if [[ -e segments ]]; then cat segments; fi) | cksum; }

# Stage 1 records its rate, which is the one that the models know. Without that record, nothing is resampled.
make_features() {
  local dir=${data[$1]} raw=$exp/feats/$1.raw.ark rate=(--config="$exp/feats/fbank.conf")
  [[ -e $exp/feats/fbank.conf ]] || rate=(--sample-frequency="$sample_rate" --allow-{up,down}sample=false)
  "$bin/senone-fbank" "${rate[@]}" --num-mel-bins=40 "$dir" "ark:$raw" &&
    "$bin/senone-cmvn" --utt2spk="$dir/utt2spk" "ark:$raw" "ark:$exp/feats/$1.ark" &&
    rm "$raw"
}

# train MODEL ALIGNMENTS DIR [OPTION...]
train() {
  local options pdfs
  read -ra options <<<"${options_of[$1]}"
  pdfs=$("$bin/senone-pdfs" "$lexicon" | wc -l) &&
    "$bin/nnet-train" --num-outputs="$pdfs" "${options[@]}" "${@:4}" "ark:$exp/feats/train.ark" "ark:$2" - "$3"
}

# log_likelihoods DIR SET
log_likelihoods() { "$bin/nnet-forward" --log-likelihoods "$1" "ark:$exp/feats/$2.ark" ark:-; }

# align FRAMES ALIGNMENTS [OPTION...]
align() { "$bin/senone-align" ${oov:+--oov="$oov"} "${@:3}" "$lexicon" "${data[train]}/text" "$1" "ark:$2"; }

# Pass N trains a new aligner on the alignments of pass N - 1.
realign() {
  local dir=$exp/ali/aligner$1
  train aligner "$exp/ali/$(($1 - 1)).ark" "$dir" &&
    log_likelihoods "$dir" train | align ark:- "$exp/ali/$1.ark"
}

# decode MODEL SET
decode() {
  local out=$exp/$1/$2
  log_likelihoods "$exp/$1" "$2" | "$bin/senone-decode" "$lexicon" ark:- "$out.hyp" &&
    "$bin/senone-wer" "${data[$2]}/text" "$out.hyp" >"$out.wer"
}

results_table() {
  local model set wer
  printf '%-8s' %WER && printf '%13s' "${test_sets[@]}" && echo
  for model in "${models[@]}"; do
    printf '%-8s' "$model"
    for set in "${test_sets[@]}"; do read -r _ wer _ <"$exp/$model/$set.wer" && printf '%13s' "$wer"; done
    echo
  done
}

run_stages() {
  local set pass model
  if begin_stage 1 "filterbanks, normalised for each speaker"; then
    mkdir -p "$exp/feats"
    printf '%s\n' --sample-frequency="$sample_rate" >"$exp/feats/fbank.conf"
    logged features.train make_features train
    sources_of train >"$exp/feats/train.sources"
  fi
  [[ $stage == 4 || ! -e $exp/feats/train.sources || $(sources_of train) == "$(<"$exp/feats/train.sources")" ]] ||
    die "the features in $exp are not those of ${data[train]}: give --stage 1, and another --exp"
  # At any stage, as the test sets may be others than last time.
  for set in "${test_sets[@]}"; do logged "features.$set" make_features "$set"; done
  if begin_stage 2 "a flat start and $passes realignments"; then
    mkdir -p "$exp/ali"
    logged align.0 align "ark:$exp/feats/train.ark" "$exp/ali/0.ark" --flat-start
    for ((pass = 1; pass <= passes; pass++)); do logged "align.$pass" realign "$pass"; done
  fi
  for model in "${models[@]}"; do
    if begin_stage 3 "training the $model"; then
      logged "train.$model" train "$model" "$exp/ali/$passes.ark" "$exp/$model" --max-epochs="$epochs" "${train_options[@]}"
    fi
  done
  begin_stage 4 decoding
  for model in "${models[@]}"; do
    for set in "${test_sets[@]}"; do logged "decode.$model.$set" decode "$model" "$set"; done
  done
  if ((${#models[@]} * ${#test_sets[@]} > 1)); then results_table; else cat "$exp/$model/$set.wer"; fi
  for model in "${models[@]}"; do printf 'Report: %s\n' "$exp/$model/report.html"; done
}
