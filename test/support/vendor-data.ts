/** One MIME part. `headers` may replace the transfer encoding, and then `body` goes in as it is. */
export function part(type, body, { filename = "", ...headers } = {}) {
  const all = {
    "Content-Type": type,
    "Content-Transfer-Encoding": "base64",
    ...(filename && { "Content-Disposition": `attachment; filename="${filename}"` }),
    ...headers,
  };
  const isBase64 = all["Content-Transfer-Encoding"] === "base64";
  const head = Object.entries(all).map(([name, value]) => `${name}: ${value}\n`);
  return `${head.join("")}\n${isBase64 ? Buffer.from(body).toString("base64") : body}`;
}

export function multipart(parts, boundary = "outer") {
  const body = parts.map((it) => `--${boundary}\n${it}\n`).join("");
  return `Content-Type: multipart/mixed; boundary="${boundary}"\nMIME-Version: 1.0\n\n${body}--${boundary}--\n`;
}

export const archive = (entries) => `#cloud-config-archive\n${JSON.stringify(entries, null, 1)}\n`;
