#!/bin/sh
# Sourced by dracut. Not every distribution starts the network when Ignition asks for it.
if getargbool 0 ignition.firstboot; then
  mkdir -p /etc/cmdline.d
  echo rd.neednet=1 >/etc/cmdline.d/50-bootseal.conf
fi
