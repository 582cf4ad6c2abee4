#!/bin/sh
# run-stage.sh SECONDS ARGS...: runs a stage of cloud-init, and gives what it leaves running that
# long to end. This shell is process 1, which nothing in the jail could kill.
tenths=$(($1 * 10))
shift
cloud-init "$@"
status=$?
while set -- /proc/[0-9]* && [ $# -gt 1 ] && [ $((tenths -= 1)) -ge 0 ]; do
  sleep 0.1
done
exit $status
