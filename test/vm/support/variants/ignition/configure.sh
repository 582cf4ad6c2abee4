#!/bin/sh
# Runs inside the image's root. Tests rebuild the initramfs themselves, once the agent is installed.
set -eu

# Debian's Ignition fails unless it can relabel what it wrote, and this image has no SELinux.
mkdir -p /etc/selinux
echo SELINUXTYPE=default >/etc/selinux/config
printf '#!/bin/sh\n' >/usr/sbin/setfiles
chmod 755 /usr/sbin/setfiles

rm -f /etc/ssh/ssh_host_*
systemctl --quiet enable systemd-networkd.service late-host-key.service
# At a first boot this would ask questions on the console.
systemctl --quiet mask systemd-firstboot.service
