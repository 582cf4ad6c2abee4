#!/bin/bash
# assemble-image.sh BOOTSTRAPPED_ROOT VARIANT_FOLDER FOLDER: configures a copy of the root and packs it.
set -euo pipefail
here=$(dirname "$0") variant=$2 root=$3/root

run_inside() {
  # shellcheck disable=SC2016 # The inner shell expands $1.
  unshare --mount --net --pid --fork sh -ec 'mount -t proc proc "$1/proc"; exec chroot "$@"' - "$root" \
    env -i PATH=/usr/sbin:/usr/bin sh -s <"$1" >&2
}

cp --archive --reflink=auto "$1" "$root"
cp --recursive "$here/files/." "$variant/files/." "$root"
run_inside "$variant/configure.sh"
run_inside "$here/configure-root.sh"
"$here/pack-image.sh" "$3"
