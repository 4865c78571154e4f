#!/usr/bin/env bash
# Installs the streaming library, builds score_live.cc against it, and compares that with nnet-forward.
# See docs/streaming.md.
# shellcheck source=egs/common.sh
source "$(dirname -- "$0")/../common.sh"

usage() { echo "Usage: $0 [--exp DIR]   Works in DIR, by default exp/streaming. Run 'make' first."; }
exp=exp/streaming
read_options --exp "$@"
((${#arguments[@]} + ${#train_options[@]} == 0)) || die "it takes no arguments; see --help"
[[ -x $bin/nnet-forward ]] || die "there is no $bin/nnet-forward; run 'make' first"
exp=$(absolute "$exp")
mkdir -p "$exp"

prefix=$egs/../../.. # That of an installed copy of this script.
if [[ -e $bin/../CMakeCache.txt ]]; then
  prefix=$exp/prefix
  cmake --install "$bin/.." --prefix "$prefix" >/dev/null
fi
cmake -S "$egs/streaming" -B "$exp/build" -DCMAKE_PREFIX_PATH="$prefix"
cmake --build "$exp/build"

# An untrained LSTM, and 123 random frames.
logged_to "$exp/initialize.log" "$bin/nnet-initialize" - "$exp/lstm.nnet" <<'END'
<Splice> <InputDim> 4 <OutputDim> 20 <BuildVector> -2:2 </BuildVector>
<LstmProjected> <InputDim> 20 <OutputDim> 8 <CellDim> 16 <ParamRange> 0.5
<AffineTransform> <InputDim> 8 <OutputDim> 5 <ParamStddev> 1
<Softmax> <InputDim> 5 <OutputDim> 5
END
awk 'BEGIN { srand(1); for (t = 0; t < 123; t++) print rand(), rand(), rand(), rand() }' >"$exp/frames"

"$exp/build/score-live" "$exp/lstm.nnet" <"$exp/frames" >"$exp/streamed"
{ echo 'utterance ['; cat "$exp/frames"; echo ']'; } |
  logged_to "$exp/forward.log" "$bin/nnet-forward" "$exp/lstm.nnet" ark:- ark,t:- | sed '1d; s/]//' >"$exp/whole"

paste "$exp/streamed" "$exp/whole" | awk '
  NF != 10 { differs = 1 }
  { for (i = 1; i <= 5; i++) if (($i - $(i + 5)) ^ 2 > 1e-10) differs = 1 }
  END { exit differs || NR != 123 }' || die "$exp/streamed differs from $exp/whole"
echo "The streamed posteriors of all 123 frames are within 1e-5 of nnet-forward's."
