# shellcheck shell=bash
# Completion of options and their values for Senone's programs, taken from each one's --help. Anything else is a
# file's name, after ark: or scp: too.

_senone_complete() {
  local word=${COMP_LINE:0:COMP_POINT} options choices
  word=${word##*[[:space:]]}
  COMPREPLY=()
  [[ $word == -* ]] || return 0
  options=$("$1" --help 2>/dev/null | sed -n 's/^  \(--[a-z0-9-]*=[^ ]*\).*/\1/p')
  if [[ $word != *=* ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$(cut -d = -f 1 <<<"$options" | sed 's/$/=/')" -- "$word")
    compopt -o nospace 2>/dev/null
  else
    choices=$(awk -F = -v name="${word%%=*}" '$1 == name && gsub(/\|/, " ", $2) { print $2 }' <<<"$options")
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "${word#*=}")
  fi
}

# The programs lie in bin, beside this file's folder, or in a checkout's build/bin.
_senone_home=$(dirname -- "$(realpath -- "${BASH_SOURCE[0]}")")/..
for _senone_program in "$_senone_home"/{,build/}bin/[[:lower:]]*; do
  [[ ! -x $_senone_program ]] || complete -o default -F _senone_complete "${_senone_program##*/}"
done
unset _senone_home _senone_program
