/**
 * Writes the smallest PE32+ file that has these sections. It cannot run. To repeat a section's name,
 * put spaces after it.
 */
export function efiProgram(sections, { signature = Buffer.alloc(0) } = {}) {
  const headers = Buffer.alloc(1024);
  headers.write("MZ");
  headers.writeUInt32LE(64, 0x3c);
  headers.write("PE", 64);
  headers.writeUInt16LE(Object.keys(sections).length, 70);
  headers.writeUInt16LE(240, 84);
  headers.writeUInt16LE(0x20b, 88);
  headers.writeUInt32LE(headers.length, 88 + 60);
  headers.writeUInt32LE(16, 88 + 108);
  const parts = [headers];
  let offset = headers.length;
  for (const [index, [name, content]] of Object.entries(sections).entries()) {
    const [at, size] = [328 + 40 * index, Buffer.byteLength(content)];
    const stored = Buffer.concat([Buffer.from(content)], 512 * Math.ceil(size / 512));
    headers.write(name.trim(), at);
    headers.writeUInt32LE(size, at + 8);
    headers.writeUInt32LE(stored.length, at + 16);
    headers.writeUInt32LE(offset, at + 20);
    parts.push(stored);
    offset += stored.length;
  }
  if (signature.length > 0) {
    headers.writeUInt32LE(0x1234, 88 + 64);
    headers.writeUInt32LE(offset, 88 + 144);
    headers.writeUInt32LE(signature.length, 88 + 148);
  }
  return Buffer.concat([...parts, signature]);
}

export const UKI_SECTIONS = {
  ".sdmagic": "#### LoaderInfo: systemd-stub 257.9 ####",
  ".cmdline": "systemd.import_credentials=no efi=noruntime nohibernate rdinit=/init",
  ".initrd": "an initramfs",
  ".linux": efiProgram({ ".text": "a kernel" }),
};
