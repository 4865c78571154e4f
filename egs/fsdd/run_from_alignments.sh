#!/usr/bin/env bash
# Trains a DNN, an LSTM and a BLSTM on existing alignments, and decodes with Kaldi. See README.md.
# shellcheck source=egs/common.sh
source "$(dirname -- "$(realpath -- "$0")")/../common.sh"

usage() {
  cat <<END
Usage: $0 [options] [DATA] [-- NNET-TRAIN-OPTION...]
Stages: 0 prepare (needs DATA and Kaldi), 1 train, 2 decode (needs Kaldi), 3 report.
  --stage N        The first stage to run (default: 0)
  --stop-stage N   The last stage to run (default: 3)
  --models LIST    Default: "dnn lstm blstm"
  --seeds LIST     Default: "777 1 2"
  --exp DIR        Where everything is written (default: exp/fsdd)
SENONE_BIN names the folder of Senone's programs (default: this checkout's build/bin).
END
}

# Chosen by cv loss. The penalty keeps the recurrent models from overfitting.
recurrent="--learn-rate=0.0002 --l2-penalty=0.002"
declare -A options_of=([dnn]=--learn-rate=0.008 [lstm]=$recurrent [blstm]=$recurrent)
test_sets=(test test_unseen)

stage=0 stop_stage=3 models=(dnn lstm blstm) seeds=(777 1 2) exp=exp/fsdd
read_options "--stage --stop-stage --models --seeds --exp" "$@"
((${#arguments[@]} <= 1)) || die "unexpected argument ${arguments[1]}; see --help"
data=${arguments[0]-}
[[ $stage == [0-3] && $stop_stage == [$stage-3] ]] || die "stages run upwards from 0 to 3"
for model in "${models[@]}"; do [[ -n ${options_of[$model]-} ]] || die "unknown model $model"; done
for seed in "${seeds[@]}"; do [[ $seed != *[^0-9]* ]] || die "the seed $seed is not a number"; done
exp=$(absolute "$exp")

need_senone() { [[ -x $bin/$1 ]] || die "there is no $bin/$1: run 'make build', or set SENONE_BIN"; }

need_kaldi() {
  local program
  for program; do
    command -v "$program" >/dev/null || die "Kaldi's $program is not on PATH. To get Kaldi:
  micromamba create -y -p ~/kaldi -c conda-forge 'kaldi=5.5.1172=cpu*'
  export PATH=\$PATH:~/kaldi/bin"
  done
}

for_each_run() {
  local model seed
  for model in "${models[@]}"; do
    for seed in "${seeds[@]}"; do "$1" "$model" "$seed" "$exp/$model-$seed"; done
  done
}

# Kaldi's programs get only fixed relative names and standard streams, so no path can be taken for a command.
normalised_features() (
  cd -- "$data" &&
    apply-cmvn --norm-vars=true "--utt2spk=ark:kaldi/$1/utt2spk" "scp:kaldi/$1/cmvn.scp" \
      "scp:kaldi/$1/feats.scp" ark:- |
    copy-feats --compress=true --compression-method=3 ark:- ark:-
)

# awk and Kaldi would take a byte order mark or a carriage return for part of a word.
plain_text() { sed 's/^\xef\xbb\xbf//' | tr '\r' '\n' | awk NF; }

# Leaves in $exp/data all that the later stages read.
prepare() {
  local out=$exp/data set model
  echo "Preparing $out"
  mkdir -p "$out"
  rm -f "$out/done"
  for set in train cv "${test_sets[@]}"; do
    logged_to "$out/$set.log" normalised_features "$set" >"$out/$set.feats.ark"
  done
  for set in train cv; do gunzip <"$data/kaldi/pdf.$set.ark.gz" >"$out/$set.pdf.ark"; done
  for set in "${test_sets[@]}"; do plain_text <"$data/kaldi/$set/text" >"$out/$set.text"; done
  plain_text <"$data/kaldi/words.txt" >"$out/words.txt"
  install -m 644 -- "$data"/kaldi/{final.mdl,HCLG.fst} "$out"
  for model in "${!options_of[@]}"; do
    install -m 644 -- "$data/baselines/$model/nnet.proto" "$out/$model.proto"
    install -m 644 -- "$data/baselines/$model/final.feature_transform" "$out/$model.feature_transform"
  done
  touch "$out/done"
}

train() {
  local model=$1 seed=$2 dir=$3 in=$exp/data options
  if [[ -e $dir/final.nnet ]]; then
    echo "Keeping $dir as it is; remove it to train anew"
    return
  fi
  echo "Training $dir"
  mkdir -p "$dir"
  rm -f "$dir"/*.wer
  read -ra options <<<"${options_of[$model]}"
  logged_to "$dir/train.log" "$bin/nnet-train" --seed="$seed" "${options[@]}" \
    --feature-transform="$in/$model.feature_transform" \
    --cv-features="ark:$in/cv.feats.ark" --cv-targets="ark:$in/cv.pdf.ark" "${train_options[@]}" \
    "ark:$in/train.feats.ark" "ark:$in/train.pdf.ark" "$in/$model.proto" "$dir"
}

word_error_rate() {
  local dir=$1 set=$2
  "$bin/nnet-forward" --no-softmax=true --feature-transform="$dir/final.feature_transform" \
    --class-frame-counts="$dir/ali_train_pdf.counts" "$dir/final.nnet" "ark:$exp/data/$set.feats.ark" ark:- |
    (cd "$exp/data" &&
      latgen-faster-mapped --acoustic-scale=0.1 --beam=13 --lattice-beam=8 --max-active=7000 \
        --allow-partial=true final.mdl HCLG.fst ark:- ark:/dev/null ark,t:- |
      awk 'NR == FNR { word[$2] = $1; next } { for (i = 2; i <= NF; i++) $i = word[$i]; print }' words.txt - |
        tee "$dir/$set.hyp" | compute-wer --text --mode=strict "ark:$set.text" ark:-)
}

decode() {
  local dir=$3 set
  echo "Decoding with $dir"
  for set in "${test_sets[@]}"; do
    logged_to "$dir/$set.log" word_error_rate "$dir" "$set" >"$dir/$set.wer"
  done
}

# Prints: model, seed, cv loss, cv accuracy, and a WER for each test set, or "-" where it was not decoded.
result() {
  local dir=$3 cv set wer
  cv=$(sed -n 's/.* from epoch [0-9]*: cv loss \([0-9.]*\) (\([0-9.]*\)%)$/\1 \2/p' "$dir/train.log")
  printf '%s %s %s' "$1" "$2" "${cv:-- -}"
  for set in "${test_sets[@]}"; do
    wer=$(grep -s '^%WER' "$dir/$set.wer" | cut -d ' ' -f 2) || wer=-
    printf ' %s' "$wer"
  done
  echo
}

report() {
  for_each_run result | awk '
    function row(a, b, c, d, e, f) { printf "%-6s %5s %8s %9s %9s %16s\n", a, b, c, d, e, f }
    function mean(i, format) { return count[i] == runs ? sprintf(format, sum[i] / runs) : "-" }
    function means() {
      row(model, "mean", mean(3, "%.4f"), mean(4, "%.2f"), mean(5, "%.2f"), mean(6, "%.2f"))
      runs = 0; split("", sum); split("", count)
    }
    BEGIN { row("model", "seed", "cv loss", "cv acc %", "WER test", "WER test_unseen") }
    runs && $1 != model { means() }
    { model = $1; runs++; row($1, $2, $3, $4, $5, $6) }
    { for (i = 3; i <= 6; i++) if ($i != "-") { sum[i] += $i; count[i]++ } }
    END { means() }'
}

need_model() { [[ -e $3/final.nnet ]] || die "there is no $3/final.nnet: run stage 1 first"; }
runs_stage() { ((stage <= $1 && $1 <= stop_stage)); }

# What is missing is reported now, not after the training.
if runs_stage 0; then
  [[ -n $data ]] || { usage >&2; exit 1; }
  [[ -e $data/kaldi/train/feats.scp ]] || die "there is no $data/kaldi/train/feats.scp"
  need_kaldi apply-cmvn copy-feats
elif ((stage < 3)); then
  [[ -e $exp/data/done ]] || die "$exp/data is not prepared: run stage 0 first"
fi
if runs_stage 1; then need_senone nnet-train; fi
if runs_stage 2; then need_senone nnet-forward; need_kaldi latgen-faster-mapped compute-wer; fi
if ((stage > 1)); then for_each_run need_model; fi

if runs_stage 0; then prepare; fi
if runs_stage 1; then for_each_run train; fi
if runs_stage 2; then for_each_run decode; fi
if runs_stage 3; then report; fi
