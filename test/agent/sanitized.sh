#!/bin/bash
# Runs the agent's tests on a build with AddressSanitizer. The shipped program has its own
# allocator, so valgrind cannot see a fault in its heap.
set -euo pipefail
cd "$(dirname "$0")/../.."
PATH=/usr/lib/llvm-19/bin:$PWD/node_modules/.bin:$PATH

if ! dpkg --status clang-19 libclang-rt-19-dev llvm-19 &>/dev/null; then
  apt-get -qq update
  DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends \
    clang-19 libclang-rt-19-dev llvm-19
fi

export AGENT_PROGRAM=$PWD/.cache/bootseal-guest-sanitized
node test/agent/support/compile-sanitized.ts "$AGENT_PROGRAM"

# The agent exits without freeing its memory. Any fault gives a status that the agent never has.
export ASAN_OPTIONS=detect_leaks=0:exitcode=99
# The tests that are left out measure the shipped program, or need it to be static.
test/agent/run.sh --exclude '**/{build,install,memory,guest-memory,platforms}.test.ts' \
  --testNamePattern '^(?!.*valgrind)'
