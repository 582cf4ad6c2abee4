#!/bin/sh
# Runs inside the image's root. A variant must leave a working /vmlinuz and /initrd.img.
set -eu

printf '%s\n' virtio_pci virtio_blk virtio_console >>/etc/initramfs-tools/modules
update-initramfs -u -k all
systemctl --quiet enable systemd-networkd.service
rm -f /etc/ssh/ssh_host_*

# With no locale set, cloud-init generates en_US.UTF-8, which is slow under emulation.
echo LANG=C.UTF-8 >/etc/default/locale
# There is no resolver, so sudo would complain about the host name at every use.
echo 'Defaults !fqdn' >/etc/sudoers.d/test-image
chmod 440 /etc/sudoers.d/test-image
