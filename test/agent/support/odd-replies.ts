// Ways to frame a true body that are at the edge of HTTP's grammar, where parsers tend to disagree.
const OK = "HTTP/1.1 200 OK";
const CHUNKED = "Transfer-Encoding: chunked";

/** In a head or a chunk's line, LEN and HEX stand for the body's length. */
const filled = (text, body) =>
  text.replaceAll("LEN", body.length).replaceAll("HEX", body.length.toString(16));
const whole =
  (head, tail = "") =>
  (body) =>
    `${filled(head, body)}\r\n\r\n${body}${tail}`;
const chunked =
  (head, line = "HEX\r\n", tail = "\r\n0\r\n\r\n") =>
  (body) =>
    `${filled(`${OK}\r\n${head}\r\n\r\n${line}`, body)}${body}${tail}`;
const each = (kind, texts, frame) =>
  texts.map((text) => [`${kind} ${JSON.stringify(text.slice(0, 70))}`, frame(text)]);

const STATUS_LINES = [
  ...["HTTP/1.1 200", "HTTP/1.1 200 ", "HTTP/1.1  200 OK", "HTTP/1.1\t200 OK", "HTTP/1.1 200OK"],
  ...["HTTP/1.1 0200 OK", "HTTP/1.1 +200 OK", "HTTP/1.1 200 \0", "HTTP/1.1 200 \xff"],
  ...["HTTP/0.9", "HTTP/1.2", "HTTP/2.0", "HTTP/2", "http/1.1", "ICE/1.0", "RTSP/1.0"].map(
    (version) => `${version} 200 OK`,
  ),
  ...["\r\n", "\n", " ", "\xef\xbb\xbf"].map((start) => start + OK),
];
const INTERIM_HEADERS = [
  ...["Link: Content-Length", "Content-Length: 1", "content-length: x", "Content-Length:", CHUNKED],
  ...["Transfer-Encoding:", "Connection: a, CLOSE", "Proxy-Connection: close", "Upgrade: x"],
  ...["a: \xff", "Connection: \xff", "Content-Length: \xff"],
  ...["1", "x"].map((it) => `many: ${it}${"\r\na: b".repeat(2500)}\r\nContent-Length: ${it}`),
];
const INTERIMS = [
  ...["1.1 100 A", "1.1 102 A", "1.1 199 A", "0.9 100 A", "1.0 100 A", "2.0 100 A"],
  ...["1.0 100 A\r\nConnection: keep-alive", "1.1 100 \xff"],
  ...INTERIM_HEADERS.map((it) => `1.1 103 A\r\n${it}`),
];
const LENGTHS = [
  "LEN ",
  "\tLEN\t",
  "00LEN",
  "+LEN",
  "LEN.0",
  "LEN, LEN",
  "0xHEX",
  "",
  "0",
  "LEN0",
  "\xff",
];
const HEADERS = [
  ...["Content-Length: LEN", "Content-Length: 1", CHUNKED, "Transfer-Encoding: identity"],
  ...["a: b\r\n c", "a : b", " a: b", ": b", "a", "a:", "a: \0", "a: \x7f", "a: \xff", "\xff: b"],
  ...["a: b\nc: d", "a: b\rc: d", "Connection: upgrade\r\nUpgrade: x", "Content-Encoding: gzip"],
  ...[16_000, 17_000].map((size) => `a${size}: ${"b".repeat(size)}`),
  `many: b${"\r\na: b".repeat(2500)}`,
];
const CODINGS = [
  "CHUNKED",
  "chunked ",
  "chunked\t",
  "gzip, chunked",
  "chunked, gzip",
  "chunked,",
  "chunked, chunked",
  "xchunked",
  "",
];
const CHUNK_LINES = [
  ...["HEX;a", "HEX;a=b", 'HEX;a="b\\""', 'HEX;a="b', "HEX;", "HEX;a b", "HEX ;a", "HEX ", " HEX"],
  ...["0xHEX", "+HEX", `${"0".repeat(30)}HEX`, `HEX;a=${"b".repeat(17_000)}`],
];
const CHUNK_ENDS = [
  ...["", "\r\n", "\r\n0\r\n", "\n0\r\n\r\n", "0\r\n\r\n", "\r\n0\n\n", "\r\n00;a\r\n\r\n"],
  ...["a", "a: b\r\n c", "Content-Length: 1", CHUNKED].map((it) => `\r\n0\r\n${it}\r\n\r\n`),
  "\r\n0\r\n\r\nmore",
];
const PADDED = `a: b${" ".repeat(20_000)}`;
// The last is "a" in a longer form than UTF-8 allows.
const NOT_ASCII = ["\xc3\xa9", "\x80", "\xff", "\xe2\x82", "\xc1\xa1"];
const TRAILERS = [
  ...[1000, 1001, 3000].map((count) => [`${count} trailers`, "a:\r\n".repeat(count)]),
  ...[999, 1000, 17_000].map((size) => [
    `a trailer of ${size} bytes`,
    `a: ${"b".repeat(size)}\r\n`,
  ]),
  ...each("trailer", [...NOT_ASCII, "b\tc"], (it) => `a: ${it}\r\n`),
  ["a padded trailer", `${PADDED}\r\n`],
];

export const ODD_REPLIES = Object.fromEntries([
  ...each("status", STATUS_LINES, (it) => whole(`${it}\r\nContent-Length: LEN`)),
  ...each("interim", INTERIMS, (it) => whole(`HTTP/${it}\r\n\r\n${OK}\r\nContent-Length: LEN`)),
  ...each("length", LENGTHS, (it) => whole(`${OK}\r\nContent-Length: ${it}`)),
  ...each("header", HEADERS, (it) => whole(`${OK}\r\nContent-Length: LEN\r\n${it}`)),
  ...each("after the body", ["\r\n", "more", `${OK}\r\n\r\n`], (it) =>
    whole(`${OK}\r\nContent-Length: LEN`, it),
  ),
  ...each("coding", CODINGS, (it) => chunked(`Transfer-Encoding: ${it}`)),
  ...each("chunk", CHUNK_LINES, (it) => chunked(CHUNKED, `${it}\r\n`)),
  ...each("chunk end", CHUNK_ENDS, (it) => chunked(CHUNKED, undefined, it)),
  ...TRAILERS.map(([name, it]) => [name, chunked(CHUNKED, undefined, `\r\n0\r\n${it}\r\n`)]),
  ["a padded header", whole(`${OK}\r\nContent-Length: LEN\r\n${PADDED}`)],
  ["a chunk's line with no CR", chunked(CHUNKED, "HEX\n")],
  ["chunks and a length", chunked(`${CHUNKED}\r\nContent-Length: LEN`)],
  ["a head with no CR", (body) => `${OK}\nContent-Length: ${body.length}\n\n${body}`],
]);
