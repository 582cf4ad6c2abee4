/**
 * Waits for `work` for at most `milliseconds`, and then gives what `late` returns or throws. The
 * work is not cancelled. Each caller has its own timer, because on Cloudflare Workers a timer dies
 * with the request that set it.
 */
export async function within<T>(
  milliseconds: number,
  work: Promise<T>,
  late = (): T => {
    throw new Error(`no answer in ${milliseconds} ms`);
  },
): Promise<T> {
  const expiry = Promise.withResolvers<T>();
  const timer = setTimeout(() => expiry.resolve(Promise.resolve().then(late)), milliseconds);
  try {
    return await Promise.race([work, expiry.promise]);
  } finally {
    clearTimeout(timer);
  }
}
