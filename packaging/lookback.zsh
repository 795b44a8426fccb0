#compdef lookback
# Commands and options come from the command's own help.

local program=$words[1] before=$words[CURRENT-1] help
local -a choices

if ((CURRENT == 2)); then
  choices=(${(f)"$($program --help | sed -n 's/^  \([a-z]*\)  */\1:/p')"})
  _describe command choices
  return
fi

# What follows -- is another program's.
if ((${words[(i)--]} < CURRENT)); then
  local dashes=${words[(i)--]}
  shift $dashes words
  ((CURRENT -= dashes))
  _normal
  return
fi

help=$($program $words[2] --help 2>/dev/null)
if [[ $words[CURRENT] == -* ]]; then
  choices=(${(f)"$(awk '/^  -/ {
    text = $0
    if (!sub(/^  [^ ]+( [^ ]+)*  +/, "", text)) text = ""
    for (at = split($1, names, ","); at > 0; --at) print names[at] ":" text
  }' <<<$help)"})
  _describe option choices
  return
fi

case $before in
  --mode) compadd block discard overwrite ;;
  --format) compadd perfetto chrome pprof csv parquet ;;
  --color | --colour) compadd auto always never ;;
  *)
    if [[ $before == --pid || $CURRENT == 3 && ${(M)${(f)help}:#Usage:*} == *(PID|SOURCE)* ]]; then
      choices=(${(f)"$($program ps 2>/dev/null | awk 'NR > 1 { print $1 ":" $2 }')"})
      _describe process choices
    fi
    _files
    ;;
esac
