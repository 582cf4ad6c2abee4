#!/bin/bash
# bootstrap-root.sh RELEASE PACKAGE_LIST FOLDER: installs Debian into FOLDER/root.
set -euo pipefail
# shellcheck source=test/guests/support/cache.sh
source "$(dirname "$0")/../../guests/support/cache.sh"

always=dbus,e2fsprogs,iproute2,linux-image-cloud-amd64,qemu-guest-agent,systemd-sysv,udev,zstd
mirror=$(debian_mirror)

# The mount namespace keeps an interrupted build from leaving /dev and /proc mounted inside the cache.
unshare --mount mmdebstrap --quiet --mode=root --variant=apt --architectures=amd64 \
  --include="$always,$(paste -sd, "$2")" \
  --dpkgopt=force-unsafe-io \
  --dpkgopt='path-exclude=/usr/share/doc/*' \
  --dpkgopt='path-exclude=/usr/share/locale/*/*' \
  --dpkgopt='path-exclude=/usr/share/man/*/*' \
  "$1" "$3/root" "deb $mirror $1 main"
