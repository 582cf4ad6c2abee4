#!/bin/sh
# Runs inside the root of every image, after its variant's own configure.sh.
set -eu

systemctl --quiet enable test-agent.service
systemctl --quiet mask apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer \
  e2scrub_reap.service fstrim.timer getty-static.service getty@tty1.service serial-getty@ttyS0.service

# mmdebstrap copies these from the host, whose mirror and resolver a restricted guest cannot reach.
echo localhost >/etc/hostname
echo '127.0.0.1 localhost' >/etc/hosts
: >/etc/resolv.conf
: >/etc/apt/sources.list

: >/etc/machine-id
rm -f /var/lib/dbus/machine-id
echo '/dev/vda / ext4 defaults 0 0' >/etc/fstab

# Without these stamps the first boot rebuilds the linker cache and the journal catalog.
touch /etc/.updated /var/.updated
