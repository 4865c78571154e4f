# shellcheck shell=bash
# shellcheck disable=SC2034  # The recipes read these variables.
# Options, errors and logs, for every recipe.
set -euo pipefail
export LC_ALL=C

egs=$(dirname -- "$(realpath -- "${BASH_SOURCE[0]}")")
# Programs are called by path, as Kaldi has some of the same names. They are an installation's or a checkout's.
bin=$egs/../bin
[[ -d $bin ]] || bin=$egs/../build/bin
bin=${SENONE_BIN:-$bin}

die() { printf '%s: %s\n' "$0" "$*" >&2; exit 1; }
absolute() { if [[ $1 == /* ]]; then printf %s "$1"; else printf %s "$PWD/$1"; fi; }

# need_files NAME...: each must be a file that the programs will not take for a command.
need_files() {
  local file
  for file; do
    [[ -r $file ]] || die "cannot read $file"
    [[ ! $file =~ \|[[:space:]]*$ ]] || die "the name $file would be run as a command; rename the file"
  done
}

# read_options OPTIONS WORD...: each of OPTIONS, such as --stop-stage, sets its variable, stop_stage; an array takes
# a list. The other words go to `arguments`, and those after -- to `train_options`. --help calls `usage`.
read_options() {
  local known name
  read -ra known <<<"$1"
  shift
  arguments=()
  while (($#)); do
    case $1 in
      --help) usage; exit ;;
      --) shift; break ;;
      --*=*) set -- "${1%%=*}" "${1#*=}" "${@:2}"; continue ;;
      -*) ;;
      *) arguments+=("$1"); shift; continue ;;
    esac
    for name in "${known[@]}" ''; do [[ $name != "$1" ]] || break; done
    [[ -n $name ]] || die "unknown option $1; nnet-train's options go after --"
    [[ ${2-} == *[^\ ]* ]] || die "$1 needs a value"
    name=${name#--} name=${name//-/_}
    if [[ ${!name@a} == *a* ]]; then read -ra "${name?}" <<<"$2"; else printf -v "$name" %s "$2"; fi
    shift 2
  done
  train_options=("$@")
}

# logged_to LOG COMMAND...: keeps the command's standard error, and shows its end on failure.
logged_to() { "${@:2}" 2>"$1" || { tail -n 5 "$1" >&2; die "failed; see $1"; }; }
