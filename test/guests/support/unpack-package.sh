#!/bin/bash
# unpack-package.sh RELEASE PACKAGE FOLDER: extracts a Debian package without installing it.
# Installed, cloud-init would reconfigure this machine at its next boot.
set -euo pipefail
# shellcheck source=test/guests/support/cache.sh
source "$(dirname "$0")/cache.sh"
release=$1 package=$2 folder=$3

# Private lists let any release be fetched without touching the host's apt configuration.
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mirror=$(debian_mirror)
mkdir -p "$state/lists/partial"
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $release main" >"$state/sources.list"
apt=(apt-get -qq -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=-
  -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" -o Dir::State::Status=/dev/null
  -o Acquire::Languages=none -o APT::Sandbox::User=root)
"${apt[@]}" update --error-on=any
(cd "$state" && "${apt[@]}" download "$package")
dpkg -x "$state"/*.deb "$folder"

# The jail mounts the package read-only, so Python would otherwise compile it again at every stage.
if [[ -d $folder/usr/lib/python3 ]]; then
  /usr/bin/python3 -m compileall -q "$folder/usr/lib/python3"
fi
