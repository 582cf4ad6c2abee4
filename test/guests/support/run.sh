#!/bin/bash
# run.sh guests|vm|bench [ARGS...]: runs the tests or the benchmark that use real guest software,
# cut off from the network. VM_IMAGES, such as "bookworm-cloud-init", names the images that a vm run
# needs. By default it builds them all.
set -euo pipefail
cd "$(dirname "$0")/../../.."
support=test/guests/support
# shellcheck source=test/guests/support/cache.sh
source "$support/cache.sh"

fail() {
  echo "run.sh: $1" >&2
  exit 2
}

install_missing() {
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  if ((${#missing[@]})) || [[ -z $(apt-get indextargets) ]]; then
    apt-get -qq update
    DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install \
      --no-install-recommends "${missing[@]}"
  fi
}

unpack() {
  # The key covers Python's version because the packages are unpacked with their bytecode.
  local key
  key=$(digest "$support/unpack-package.sh")-$(readlink /usr/bin/python3)
  cached "$2-$1" "$key" "$support/unpack-package.sh" "$1" "$2"
}

every_image() {
  local variant
  for variant in test/vm/support/variants/*; do
    sed "s/\$/-${variant##*/}/" "$variant/releases"
  done
  echo arm64
}

build_images() {
  local name debian=()
  for name in "$@"; do
    every_image | grep -xF -- "$name" >/dev/null || fail "VM_IMAGES takes any of: $(every_image | xargs)"
    if [[ $name == arm64 ]]; then
      install_missing qemu-user
      cached arm64 "$(digest test/vm/support/arm64-root.sh infra/build/pinned-node/package.json)" test/vm/support/arm64-root.sh
    else
      debian+=("${name%%-*}" "${name#*-}")
    fi
  done
  xargs --no-run-if-empty --max-args=2 --max-procs=2 test/vm/support/build-image.sh <<<"${debian[*]}"
}

project=${1:-}
[[ $project =~ ^(guests|vm|bench)$ ]] || fail "usage: run.sh guests|vm|bench [arguments]"
shift
[[ $EUID == 0 ]] || fail "needs root, for namespaces and apt"
[[ -f /etc/debian_version ]] || fail "needs Debian"

install_missing curl debian-archive-keyring iproute2 jose jq libwrap0 openssh-client openssl procps xorriso \
  python3-{configobj,cryptography,jinja2,jsonpatch,jsonschema,jwt,netifaces,oauthlib,requests,serial,yaml}
install_missing binutils libtss2-tcti-swtpm0 swtpm swtpm-tools systemd tpm2-tools
unpack bookworm systemd-boot-efi
unpack bookworm cloud-init
unpack trixie cloud-init
unpack bookworm ignition
unpack bookworm openssh-server

if [[ $project == vm ]]; then
  install_missing e2fsprogs mmdebstrap qemu-system-x86 qemu-utils socat
  install_missing cpio ovmf python3-pefile zstd
  install_missing libvirt-clients libvirt-daemon-driver-qemu
  unpack trixie systemd-boot-efi
  unpack trixie systemd-ukify
  # shellcheck disable=SC2046,SC2086 # A list of names.
  build_images ${VM_IMAGES:-$(every_image)}
fi

runner=(vitest run --project "$project")
[[ $project != bench ]] || runner=(node test/bench/first-boot.ts)
PATH=$PWD/node_modules/.bin:$PATH \
  exec unshare --net sh -ec 'ip link set lo up; exec "$@"' - "${runner[@]}" "$@"
