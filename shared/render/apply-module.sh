#!/bin/sh
# Runs one cloud-init module on the platform's own list, once for an instance.
set -eu
apply_module() {
  marker=/var/lib/cloud/instance/sem/bootseal_$1
  [ ! -e "$marker" ] || return 0
  config=$(mktemp)
  trap 'rm -f "$config"' EXIT
  cat >"$config"
  # Any other frequency would use up the module's turn, and the tenant's list would be skipped.
  CLOUD_CFG=$config cloud-init single --name "$1" --frequency always
  mkdir -p "${marker%/*}"
  : >"$marker"
}
