#!/bin/sh
set -eu
command -v systemctl >/dev/null || exit 0
# An image that masks the unit has chosen to have no prompt there.
[ "$(systemctl is-enabled serial-getty@ttyS0.service)" != masked ] || exit 0
# Without --no-block, this could wait for the very boot that it is a part of.
systemctl enable --now --no-block serial-getty@ttyS0.service
