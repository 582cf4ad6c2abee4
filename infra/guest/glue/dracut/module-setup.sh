#!/bin/bash
# shellcheck disable=SC2154 # dracut sets moddir, initdir and the others.

check() {
  # This status makes dracut include the module only when its configuration names it.
  return 255
}

depends() {
  echo ignition network systemd
  # Without NetworkManager, dracut picks systemd-networkd, which it gives neither DHCP nor a
  # resolver.
  if [[ -d $dracutbasedir/modules.d/35network-legacy ]] && find_binary dhclient >/dev/null &&
    ! find_binary NetworkManager >/dev/null; then
    echo network-legacy
  fi
}

installkernel() {
  if [[ -e $moddir/azure.sh ]]; then
    hostonly='' instmods ata_piix hv_netvsc hv_storvsc isofs sr_mod udf
  fi
  if [[ -e $moddir/bootseal-close.service ]]; then
    hostonly='' instmods tpm_crb tpm_tis
  fi
}

install() {
  local file unit units=$systemdsystemunitdir
  inst_multiple mkdir mount rm touch /usr/bin/bootseal-guest
  if [[ -e $dracutsysrootdir/usr/lib/bootseal/node ]]; then
    inst_multiple /usr/lib/bootseal/node
    inst_simple /usr/lib/bootseal/bootseal-guest.mjs
    # Node resolves names through the C library.
    inst_libdir_file "libnss_dns.so.*"
  fi
  # An initramfs may be handed on without its root file system, so it carries the licences too.
  for file in "$dracutsysrootdir"/usr/lib/bootseal/*.txt; do
    inst_simple "/usr/lib/bootseal/${file##*/}"
  done
  inst_script "$moddir/require-files.sh" /usr/lib/bootseal/require-files.sh
  for file in "$dracutsysrootdir"/etc/bootseal/*; do
    inst_simple "/etc/bootseal/${file##*/}"
  done
  file=$dracutsysrootdir/etc/os-release
  [[ -f $file && ! -L $file ]] || file=$dracutsysrootdir/usr/lib/os-release
  cp "$file" "$initdir/usr/lib/bootseal/os-release"
  inst_hook cmdline 10 "$moddir/need-network.sh"
  if [[ -e $moddir/azure.sh ]]; then
    inst_script "$moddir/azure.sh" /usr/lib/bootseal/azure.sh
    inst_multiple sleep umount
    inst_multiple -o azure-protected-secrets-tool azure-proxy-agent
  fi

  mkdir -p "$initdir$units/ignition-fetch.service.requires"
  for file in "$moddir"/*.service; do
    unit=${file##*/}
    inst_simple "$file" "$units/$unit"
    ln -s "../$unit" "$initdir$units/ignition-fetch.service.requires/$unit"
  done
  if [[ -e $moddir/bootseal-close.service ]]; then
    # Every boot must reach this target before it enters the root file system.
    mkdir -p "$initdir$units/initrd-root-fs.target.requires"
    ln -s ../bootseal-close.service "$initdir$units/initrd-root-fs.target.requires/"
  fi
  inst_simple "$moddir/fetch-offline.conf" "$units/ignition-fetch-offline.service.d/bootseal.conf"
  for unit in emergency dracut-emergency; do
    inst_simple "$moddir/no-shell.conf" "$units/$unit.service.d/zz-bootseal.conf"
  done

  # install-guest adds these files only where the agent supplies the tenant's config.
  if [[ -e $moddir/skip.conf ]]; then
    # systemd applies this folder to every unit whose name starts with "ignition-".
    inst_simple "$moddir/one-folder.conf" "$units/ignition-.service.d/zz-bootseal.conf"
    inst_simple "$moddir/default-kargs.conf" "$units/afterburn-network-kargs.service.d/zz-bootseal.conf"
    for unit in afterburn-ignition-fragment coreos-ignition-setup-user import-virtiofs-systemd-credentials; do
      inst_simple "$moddir/skip.conf" "$units/$unit.service.d/zz-bootseal.conf"
    done
  fi
}
