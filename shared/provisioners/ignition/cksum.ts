const POLYNOMIAL = 0x04c11db7;

/**
 * Returns what the POSIX command `cksum` prints for these bytes: a CRC, and their number. It stands
 * in for a hash where there is no one to deceive, since WebCrypto's hashes are asynchronous.
 */
export function cksum(bytes: Uint8Array): string {
  let crc = 0;
  const add = (byte: number): void => {
    crc ^= byte << 24;
    for (let bit = 0; bit < 8; bit++) crc = (crc << 1) ^ (crc < 0 ? POLYNOMIAL : 0);
  };
  bytes.forEach(add);
  for (let rest = bytes.length; rest > 0; rest >>>= 8) add(rest & 0xff);
  return `${~crc >>> 0} ${bytes.length}`;
}
