#!/bin/sh
# Stock NoCloud fetches its seed at every boot, and after a failure starts over with new host keys.
# This has cloud-init keep its cache for as long as the VM is given the same seed URL.
set -eu
marker=/var/lib/cloud/instance/manual-clean
saved=/var/lib/cloud/bootseal-seed-url
installed=/var/lib/cloud/bootseal-keep-seed
unit=/etc/systemd/system/bootseal-keep-seed.service

seed_urls() {
  # Where a seed URL can be given: the SMBIOS serial, kernel arguments, cloud.cfg or a local seed.
  grep -rshoE 'https?://[^[:space:]]*/seed/[[:alnum:]._-]+' \
    /sys/class/dmi/id/product_serial /proc/cmdline /etc/cloud /var/lib/cloud/seed | sort -u
}

is_same_url() { [ "$(seed_urls | sha256sum)" = "$(cat "$saved")" ]; }

case ${1:-} in
check)
  is_same_url || exec rm -f "$marker"
  # cloud-init drops its cache if this file names another version of Python.
  rm -f /var/lib/cloud/data/python-version
  # If the cache is lost all the same, no other datasource may make this a new instance.
  mkdir -p /run/cloud-init
  echo 'datasource_list: [ NoCloud ]' >>/run/cloud-init/cloud.cfg
  exit
  ;;
promise)
  # Succeeds if no later boot will fetch, even after a power cut. A live system keeps nothing.
  is_same_url && [ -e "$marker" ] && ! stat -f -c %T "$marker" | grep -Eq 'tmpfs|ramfs|overlay' && sync
  exit
  ;;
esac

# Without a way to notice a new URL, keeping the cache would give every clone this identity. So the
# URL that was fetched must be in plain sight, which one with a __dmi.*__ placeholder is not.
[ -d /run/systemd/system ] && seed_urls | grep -qFf - /var/lib/cloud/instance/datasource || exit 0
# This runs at every boot, and a power cut could empty a file that it had just rewritten.
[ ! -e "$marker" ] || ! is_same_url || exit 0
cp "$0" "$installed"
cat >"$unit" <<END
[Unit]
Description=Let cloud-init provision afresh when the seed URL has changed
DefaultDependencies=no
After=systemd-remount-fs.service
RequiresMountsFor=/var/lib/cloud
ConditionPathExists=$installed
Before=cloud-init-local.service

[Service]
Type=oneshot
ExecStart=/bin/sh $installed check
END
mkdir -p /etc/systemd/system/cloud-init-local.service.wants
ln -sf "$unit" /etc/systemd/system/cloud-init-local.service.wants/
seed_urls | sha256sum >"$saved"
: >"$marker"
