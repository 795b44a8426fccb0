# shellcheck shell=bash
# Completion for lookback. Commands and options come from its own help.

_lookback() {
  local program=$1 word=$2 before=$3 choices="" help
  if ((COMP_CWORD == 1)); then
    choices="--help --version $("$program" --help | awk '/^  [a-z]/ { print $1 }')"
  else
    help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null)
    # What follows -- is another program's.
    [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" -- "* ]] || return 0
    if [[ $word == -* ]]; then
      choices=$(awk '/^  -/ { gsub(/,/, " ", $1); print $1 }' <<<"$help")
    elif [[ $before == --mode ]]; then
      choices="block discard overwrite"
    elif [[ $before == --format ]]; then
      choices="perfetto chrome pprof csv parquet otlp"
    elif [[ $before == --color || $before == --colour ]]; then
      choices="auto always never"
    elif [[ $before == --pid || $before == "${COMP_WORDS[1]}" && $help =~ Usage:[^$'\n']*(PID|SOURCE) ]]; then
      choices=$("$program" ps 2>/dev/null | awk 'NR > 1 { print $1 }')
    fi
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
  if [[ $COMP_CWORD == 2 && $word != -* && $help =~ Usage:[^$'\n']*SOURCE ]]; then
    compopt -o filenames 2>/dev/null
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$word")
  fi
}

complete -o default -F _lookback lookback
