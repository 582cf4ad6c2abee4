#!/bin/bash
# Puts Bicep, actionlint, OpenTofu and Node 22, from conda-forge, in .cache/deploy-tools.
set -euo pipefail
# shellcheck source=test/guests/support/cache.sh
source "$(dirname "$0")/../guests/support/cache.sh"

# This Bicep does not start on a newer .NET. actionlint runs shellcheck on each step.
packages=(bicep=0.29.47 dotnet-runtime=8 actionlint=1.7.12 shellcheck)
packages+=(opentofu=1.11.5 terraform-provider-restapi=3.0.0)

install_into() {
  if ! command -v micromamba >/dev/null; then
    echo "These tests need micromamba, to install their tools from conda-forge. Put it on the PATH." >&2
    exit 1
  fi
  local create=(micromamba create --yes --quiet --override-channels --channel conda-forge --prefix)
  "${create[@]}" "$1/env" "${packages[@]}" >&2
  # It stands apart, so that it is on no tool's PATH.
  "${create[@]}" "$1/node-22" nodejs=22 >&2
}

cached deploy-tools "$(digest "$0")" install_into
