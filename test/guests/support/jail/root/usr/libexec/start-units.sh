#!/bin/sh
# A stand-in for systemd, up to the start of cloud-init's local stage.
set -eu
mkdir -p /run/systemd/system /etc/systemd/system
for unit in /etc/systemd/system/cloud-init-local.service.wants/*; do
  if [ -e "$unit" ] && [ -e "$(sed -n 's/^ConditionPathExists=//p' "$unit")" ]; then
    sh -c "$(sed -n 's/^ExecStart=//p' "$unit")"
  fi
done
