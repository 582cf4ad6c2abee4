import type { Command } from "commander";
import { limits } from "../../../shared/limits.ts";
import { toQuery } from "../../../shared/selector/selector.ts";
import { verifyImageData } from "../../../shared/signing/verify.ts";
import { readText } from "../../files.ts";
import { readTrust } from "../keys/key-folder.ts";
import {
  type JsonOption,
  jsonOption,
  type SelectorOptions,
  selectorFields,
  selectorOf,
  withSelector,
} from "../options.ts";
import { printResult, say, shortRevision } from "../output.ts";
import {
  formatOption,
  type PrintOptions,
  printPlatformData,
  readableOption,
} from "../platform-data.ts";

interface VerifyOptions extends SelectorOptions, JsonOption, PrintOptions {
  trust: string;
  nonce?: string;
}

export function addTo(program: Command): void {
  withSelector(
    program
      .command("verify")
      .description("check a reply from /image-data, and print its vendor-data"),
  )
    .argument("<file>", "the reply, or - for standard input")
    .requiredOption("--trust <file>", "trust.json")
    .option("--nonce <nonce>", "the nonce that was sent")
    .addOption(formatOption())
    .addOption(readableOption().conflicts("json"))
    .addOption(jsonOption())
    .action(verify);
}

async function verify(file: string, options: VerifyOptions): Promise<void> {
  // A bad selector is a usage error, so it is reported before the reply is judged.
  selectorOf(options);
  const trust = await readTrust(options.trust);
  const selector = toQuery(selectorFields(options));
  const verified = await verifyImageData((await readText(file, limits.replyBytes)).trim(), {
    trust,
    selector,
    nonce: options.nonce,
  });
  if (options.json) return printResult(options, verified);
  const { claims, voucher } = verified;
  say(
    `Verified revision ${shortRevision(claims.revision)}, signed by key ${voucher.kid} of keyset ${voucher.keysetVersion}.`,
  );
  await printPlatformData(claims, options);
}
