#!/bin/sh
# scriptc runs this in place of its code generator, LLVM, since it has no option to optimise for size.
# This marks every function of the input for that, and then runs the real one.
previous=
for argument in "$@"; do
  if [ "$previous" = --input ] && [ "${argument%.ll}" != "$argument" ]; then
    sed -i 's/^attributes #[0-9]* = { /&minsize optsize /' "$argument"
  fi
  previous=$argument
done
exec "$CODE_GENERATOR" "$@"
