#!/bin/bash
# Puts Bicep and actionlint, from conda-forge, in .cache/deploy-tools.
set -euo pipefail
# shellcheck source=test/guests/support/cache.sh
source "$(dirname "$0")/../guests/support/cache.sh"

# This Bicep does not start on a newer .NET. actionlint runs shellcheck on each step.
packages=(bicep=0.29.47 dotnet-runtime=8 actionlint=1.7.12 shellcheck)

install_into() {
  if ! command -v micromamba >/dev/null; then
    echo "These tests need micromamba, to install Bicep and actionlint from conda-forge. Put it on the PATH." >&2
    exit 1
  fi
  micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$1/env" "${packages[@]}" >&2
}

cached deploy-tools "$(sha256sum <<<"${packages[*]}" | cut -c1-12)" install_into
