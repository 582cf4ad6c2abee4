#!/bin/bash
# syntax.sh COMMAND FILE...: has a shell read each file. COMMAND holds -n, so that nothing is run.
set -o pipefail
read -ra command <<<"$1"
shift
# The bash 3 of macOS refuses syntax that every Linux image takes.
if ((BASH_VERSINFO[0] < 4)) || ! type "${command[0]}" >/dev/null; then
  exit 127
fi

# Bootseal's parser has found every quote and block closed within its own file, so one process can
# clear all the files. The exceptions are $'...' and a bare ${, which a shell may leave open where
# the parser does not, for a later file to close.
if ! grep -qE "[$]('|[{]([[:space:]|]|$))" "$@" &&
  awk 'FNR == 1 { print "" } 1' "$@" | "${command[@]}" 2>/dev/null; then
  exit
fi
for file; do
  "${command[@]}" "$file" || true
done
