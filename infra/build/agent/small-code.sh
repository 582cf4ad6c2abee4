#!/bin/sh
# scriptc runs this in place of its code generator, LLVM, since it has no option to optimise for size.
# This applies small-code.sed to the input, and then runs the real one.
previous=
for argument in "$@"; do
  if [ "$previous" = --input ] && [ "${argument%.ll}" != "$argument" ]; then
    sed -E -i -f "${0%.sh}.sed" "$argument" || exit
  fi
  previous=$argument
done
exec "$CODE_GENERATOR" "$@"
