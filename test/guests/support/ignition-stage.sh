#!/bin/bash
# ignition-stage.sh BINARY FOLDER ARGS...: runs Ignition with its inputs and outputs all in FOLDER.
set -euo pipefail

if [[ $$ != 1 ]]; then
  exec unshare --mount --pid --fork --kill-child "$0" "$@"
fi
binary=$1 folder=$2
shift 2

mount --no-mtab --bind "$folder/cmdline" /proc/cmdline
# Keeps Ignition away from the host's journal.
mount --no-mtab -t tmpfs run /run
mkdir -p "$folder/root"

# The PATH is empty on purpose: Ignition must not find a program that could change the host.
exec env -i PATH=/nonexistent IGNITION_SYSTEM_CONFIG_DIR="$folder/system" "$binary" \
  --platform=metal --log-to-stdout --root="$folder/root" --config-cache="$folder/fetched.json" \
  --state-file="$folder/state" --neednet="$folder/neednet" "$@"
