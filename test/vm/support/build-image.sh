#!/bin/bash
# build-image.sh RELEASE VARIANT: builds .cache/image-RELEASE-VARIANT unless it is up to date.
# A variant is a folder in variants/ with lists of `releases` and `packages`, `files/` and a `configure.sh`.
set -euo pipefail
cd "$(dirname "$0")"
# shellcheck source=test/guests/support/cache.sh
source ../../guests/support/cache.sh
release=$1 variant=variants/$2 name=$1-$2

# Two steps, so that editing a unit or a script does not install every package again.
cached "root-$name" "$(digest bootstrap-root.sh "$variant/packages")" \
  ./bootstrap-root.sh "$release" "$variant/packages"
cached "image-$name" \
  "$(digest bootstrap-root.sh assemble-image.sh configure-root.sh pack-image.sh files "$variant")" \
  ./assemble-image.sh "$cache/root-$name/root" "$variant"
