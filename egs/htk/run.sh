#!/usr/bin/env bash
# Trains on HTK features and an MLF, scores a test set, and writes its log-likelihoods as HTK files.
# See docs/recipes.md.
# shellcheck source=egs/common.sh
source "$(dirname -- "$0")/../common.sh"

exp=exp/htk arch=dnn epochs=20 config=/dev/null

usage() {
  cat <<END
Usage: $0 [options] TRAIN-SCP TEST-SCP MLF LABEL-MAP [-- NNET-TRAIN-OPTION...]
The MLF labels both lists, and the map names the network's outputs in order.
  --exp DIR       Where everything is written (default: $exp)
  --arch NAME     One of dnn, tdnn, rnn, lstm and blstm (default: $arch)
  --epochs N      The number of epochs (default: $epochs)
  --config FILE   TNet's keys for features, such as TARGETKIND and STARTFRMEXT (default: none)
END
}

read_options "--exp --arch --epochs --config" "$@"
((${#arguments[@]} == 4)) || { usage >&2; exit 1; }
[[ -x $bin/TNet ]] || die "there is no $bin/TNet: run 'make build', or set SENONE_BIN"
need_files "${arguments[@]}" "$config"
train=${arguments[0]} test=${arguments[1]} mlf=${arguments[2]} label_map=${arguments[3]}
exp=$(absolute "$exp") # So that no name under it reads as an option or a command.
model=$exp/$arch
mkdir -p "$exp/log"

echo "Training the $arch"
logged_to "$exp/log/train.$arch.log" "$bin/nnet-train" --arch="$arch" --max-epochs="$epochs" \
  --label-map="$label_map" --htk-config="$config" "${train_options[@]}" "htk:$train" "mlf:$mlf" - "$model"

echo "Writing the test set's log-likelihoods"
logged_to "$exp/log/forward.$arch.log" "$bin/nnet-forward" --log-likelihoods --htk-config="$config" \
  "$model" "htk:$test" "htk:$model/loglikes"

echo "Scoring its frames" # -S would split the list's name at any comma.
logged_to "$exp/log/score.$arch.log" "$bin/TNet" -c -C "$config" --CONFUSIONMODE=dmax -H "$model/final.nnet" \
  --FEATURETRANSFORM="$model/final.feature_transform" -S /dev/stdin -I "$mlf" -m "$label_map" \
  <"$test" >"$model/test.accuracy"

grep -e '^-- CV' "$model/test.accuracy"
printf '%s\n' "Each label's accuracy: $model/test.accuracy" "Log-likelihoods: $model/loglikes/" "Report: $model/report.html"
