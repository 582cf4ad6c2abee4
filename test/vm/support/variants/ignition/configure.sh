#!/bin/sh
# Nothing to do: tests rebuild the initramfs themselves, once the agent is installed.
