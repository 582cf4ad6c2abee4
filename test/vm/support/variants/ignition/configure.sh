#!/bin/sh
# Runs inside the image's root. Tests rebuild the initramfs themselves, once the agent is installed.
set -eu

# Debian's Ignition fails unless it can relabel what it wrote, and this image has no SELinux.
mkdir -p /etc/selinux
echo SELINUXTYPE=default >/etc/selinux/config
printf '#!/bin/sh\n' >/usr/sbin/setfiles
chmod 755 /usr/sbin/setfiles
