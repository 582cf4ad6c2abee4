#!/bin/sh
# Prints a token from the Confidential Space launcher that commits to the nonce in $1.
set -eu
audience=${ATTESTATION_AUDIENCE:?set it to the audience of the issuer}
socket=${LAUNCHER_SOCKET:-/run/container_launcher/teeserver.sock}

jq -n --arg audience "$audience" --arg nonce "$1" '{$audience, token_type: "OIDC", nonces: [$nonce]}' |
  curl -fsS --unix-socket "$socket" -H 'Content-Type: application/json' --data-binary @- http://localhost/v1/token
