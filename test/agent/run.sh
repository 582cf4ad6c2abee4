#!/bin/bash
# run.sh [ARGS...]: runs the tests of the native agent, cut off from the network.
set -euo pipefail
cd "$(dirname "$0")/../.."

packages=(iproute2 libtss2-tcti-swtpm0 musl openssl qemu-user socat strace swtpm swtpm-tools time tpm2-tools valgrind)
if ! dpkg --status "${packages[@]}" &>/dev/null; then
  apt-get -qq update
  DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${packages[@]}"
fi

PATH=$PWD/node_modules/.bin:$PATH \
  exec unshare --net sh -ec 'ip link set lo up; exec "$@"' - vitest run --project agent "$@"
