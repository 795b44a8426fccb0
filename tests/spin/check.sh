#!/usr/bin/env bash
# Checks a model with Spin. Exits with 77 if Spin or a C compiler is missing.
#
# usage: check.sh MODEL holds|fails [-DNAME[=VALUE]]...
set -euo pipefail
model=$1
expected=$2
shift 2

for tool in spin gcc; do
  if ! command -v "$tool" >/dev/null; then
    echo "missing package: $tool"
    exit 77
  fi
done

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cp "$(dirname "$0")/$model" "$folder"
cd "$folder"

spin -a "$@" "$model"
# A search for a bug is short, and not worth optimising.
optimise=-O0
[[ $expected == fails ]] || optimise=-O1
# Partial order reduction is unsound with `provided`. -E: a killed process ends anywhere.
gcc -w "$optimise" -DSAFETY -DNOREDUCE -DMEMLIM=1024 -o pan pan.c
report=$(./pan -E -n -w22)
grep -E 'violated|errors:|states, stored|elapsed|too small|MEMLIM' <<<"$report"

if [[ $expected == fails ]]; then
  # Spin reports an index out of bounds in the same words.
  [[ $report == *'assertion violated'* && $report != *'invalid array index'* ]]
else
  [[ $report == *'errors: 0'* && $report != *'not completed'* && $report != *'too small'* &&
    $report != *MEMLIM\ bound* ]]
fi
