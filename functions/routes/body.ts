import type { $ZodType } from "zod/v4/core";
import { type Bytes, readUpTo, toText } from "../../shared/bytes.ts";
import { within } from "../../shared/deadline.ts";
import { BootsealError } from "../../shared/errors.ts";
import { limits, tooLarge } from "../../shared/limits.ts";
import { parseData } from "../../shared/parse.ts";
import type { Charge } from "./body-budget.ts";

// A body has this long for each MiB of its limit, or part of one.
const SECONDS_PER_MIB = 10;

/**
 * Refuses by the declared length where there is one, and otherwise as soon as the limit is passed.
 * `charge` is told of a large body's bytes as they arrive.
 */
export async function readBody(request: Request, limit: number, charge?: Charge): Promise<Bytes> {
  const declared = Number(request.headers.get("content-length") ?? Number.NaN);
  if (declared > limit) throw tooLarge("the body", limit);
  const seconds = SECONDS_PER_MIB * Math.ceil(limit / 2 ** 20);
  const body = await within(seconds * 1000, receive(request, declared, limit, charge), () => {
    throw new BootsealError("too-slow", `this request's body must arrive within ${seconds} s`);
  });
  if (body.length > limit) throw tooLarge("the body", limit);
  return body;
}

/** An empty body counts as `{}`. The Content-Type does not matter, so a plain `curl -d` works. */
export async function readJson<T>(
  request: Request,
  limit: number,
  schema: $ZodType<T>,
  charge?: Charge,
): Promise<T> {
  const body = await readBody(request, limit, charge);
  return parseData(schema, toJson(body), "invalid-request", "the body");
}

async function receive(
  request: Request,
  declared: number,
  limit: number,
  charge: Charge | undefined,
): Promise<Bytes> {
  try {
    // Reading whole is much cheaper than a stream, and the host holds the sender to its declared
    // length.
    if (declared <= (charge ? limits.tokenBodyBytes : limit) || !request.body)
      return new Uint8Array(await request.arrayBuffer());
    return await readUpTo(charged(request.body, charge), limit);
  } catch (error) {
    throw error instanceof BootsealError
      ? error
      : new BootsealError("invalid-request", "the body was cut short");
  }
}

/** A small body is never charged, so that a flood of large ones cannot shut out a token. */
async function* charged(
  body: ReadableStream<Uint8Array>,
  charge: Charge | undefined,
): AsyncGenerator<Uint8Array> {
  let size = 0;
  for await (const chunk of body.values({ preventCancel: true })) {
    size += chunk.length;
    if (size > limits.tokenBodyBytes) charge?.(chunk.length);
    yield chunk;
  }
}

function toJson(body: Bytes): unknown {
  try {
    return body.length > 0 ? JSON.parse(toText(body)) : {};
  } catch {
    // The parser's own message is not passed on, because it quotes the body.
    throw new BootsealError("invalid-request", "the body is not valid JSON in UTF-8");
  }
}
