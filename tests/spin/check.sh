#!/usr/bin/env bash
# Checks ring.pml with Spin. Exits with 77 if Spin or a C compiler is missing.
#
# usage: check.sh holds|fails [-DNAME[=VALUE]]...
set -euo pipefail
expected=$1
shift

for tool in spin gcc; do
  if ! command -v "$tool" >/dev/null; then
    echo "skipped: $tool is not on the PATH"
    exit 77
  fi
done

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cp "$(dirname "$0")/ring.pml" "$folder"
cd "$folder"

spin -a "$@" ring.pml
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
