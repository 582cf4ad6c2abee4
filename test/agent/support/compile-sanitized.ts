// compile-sanitized.ts OUT: builds the program that sanitized.sh tests.
import { compileSanitized } from "../../../infra/build/agent/compile.ts";
import { installToolchain } from "../../../infra/build/agent/toolchain.ts";

compileSanitized(installToolchain(), process.argv[2]);
