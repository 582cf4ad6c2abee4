#!/bin/bash
# pack-image.sh FOLDER: turns FOLDER/root into the disk, kernel and initrd that QEMU boots.
set -euo pipefail
cd "$1"

cp --dereference root/vmlinuz kernel
cp --dereference root/initrd.img initrd
mkfs.ext4 -q -L root -E lazy_itable_init=0 -d root disk.raw 4G >/dev/null
