#!/bin/bash
# run.sh [ARGS...]: runs the tests of the native agent, cut off from the network.
set -euo pipefail
cd "$(dirname "$0")/../.."

if ! type -P ip openssl qemu-aarch64 time valgrind >/dev/null || [[ ! -x /usr/bin/musl-ldd ]]; then
  apt-get -qq update
  DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends \
    iproute2 musl openssl qemu-user time valgrind
fi

PATH=$PWD/node_modules/.bin:$PATH \
  exec unshare --net sh -ec 'ip link set lo up; exec "$@"' - vitest run --project agent "$@"
