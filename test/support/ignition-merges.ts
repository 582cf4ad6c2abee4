import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import { unit } from "./catalog.ts";

export const hashOf = (text) => ({
  hash: `sha512-${createHash("sha512").update(text).digest("hex")}`,
});
export const file = (fields, path = "/etc/a") => ({ storage: { files: [{ path, ...fields }] } });
const link = (path, fields = {}) => ({ storage: { links: [{ path, target: "/srv", ...fields }] } });
const partition = (fields) => ({
  storage: { disks: [{ device: "/dev/a", partitions: [fields] }] },
});
const filesystem = (fields) => ({ storage: { filesystems: [{ device: "/dev/a", ...fields }] } });

export const HASHED = file({ contents: { source: "data:,one", verification: hashOf("one") } });
export const PLAIN = file({ contents: { source: "data:,two" } });
const ZIPPED = file({
  contents: { source: `data:;base64,${gzipSync("one").toString("base64")}`, compression: "gzip" },
});

/**
 * Configs that are each valid but fail the boot together, each with Bootseal's message and
 * then Ignition's.
 */
export const BAD_MERGES = [
  ["an inherited hash", [HASHED, PLAIN], /inherits the hash/, /hash verification failed/],
  ["an inherited compression", [ZIPPED, PLAIN], /inherits the compression/, /unexpected EOF/],
  [
    "inherited headers",
    [
      file({
        contents: {
          source: "http://127.0.0.1:1/a",
          verification: hashOf("one"),
          httpHeaders: [{ name: "A", value: "b" }],
        },
      }),
      HASHED,
    ],
    /httpHeaders need an HTTP source/,
    /cannot use HTTP headers/,
  ],
  ["a file under a later link", [PLAIN, link("/etc")], /goes through the link/, /includes link/],
  ["a file under an earlier link", [link("/etc"), PLAIN], /goes through the link/, /includes link/],
  [
    "an owner by id and by name",
    [file({ user: { id: 0 } }), file({ user: { name: "root" } })],
    /both an id and a name/,
    /both id and name/,
  ],
  [
    "a hard link to a directory",
    [{ storage: { directories: [{ path: "/srv" }] } }, link("/a", { hard: true })],
    /hard link cannot lead to a directory/,
    /hard link target is a directory/,
  ],
  [
    "partitions that overlap",
    [
      partition({ number: 1, startMiB: 1, sizeMiB: 10 }),
      partition({ number: 2, startMiB: 10, sizeMiB: 10 }),
    ],
    /overlaps another/,
    /partitions overlap/,
  ],
  [
    "a label too long for the later format",
    [filesystem({ format: "ext4", label: "x".repeat(16) }), filesystem({ format: "xfs" })],
    /shorten it to 12 bytes/,
    /longer than 12/,
  ],
];

/** Configs that look as if they might clash, and boot. */
export const GOOD_MERGES = [
  [
    "a new source with its own hash",
    [HASHED, file({ contents: { source: "data:,two", verification: hashOf("two") } })],
  ],
  [
    "a new source that turns compression off",
    [ZIPPED, file({ contents: { source: "data:,two", compression: "" } })],
  ],
  ["a new mode for a file with a hash", [HASHED, file({ mode: 384 })]],
  ["a hash over a file with none", [PLAIN, HASHED]],
  ["a link between the hash and the new source", [HASHED, link("/etc/a"), PLAIN]],
  [
    "a directory in place of a link",
    [link("/opt"), file({}, "/opt/a"), { storage: { directories: [{ path: "/opt" }] } }],
  ],
  [
    "one unit in both",
    [
      unit("a.service", { contents: "[Install]\nA=b" }),
      unit("a.service", { contents: "[Install]\nA=c" }),
    ],
  ],
];
