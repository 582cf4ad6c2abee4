#!/bin/bash
# syntax.sh COMMAND FILE...: has a shell read each file. COMMAND holds -n, so that nothing is run.
read -ra command <<<"$1"
shift
# The bash 3 of macOS refuses syntax that every Linux image takes.
if ((BASH_VERSINFO[0] < 4)) || ! type "${command[0]}" >/dev/null; then
  exit 127
fi
for file; do
  "${command[@]}" "$file" || true
done
