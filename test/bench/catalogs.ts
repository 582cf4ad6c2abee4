import { randomBytes } from "node:crypto";
import { cloudConfig, ignition } from "../support/catalog.ts";

const SYSTEMS = ["ubuntu", "debian", "rocky", "flatcar"];
const pick = (count) => Math.floor(Math.random() * count);
const filler = (bytes) => randomBytes(bytes / 2).toString("hex");

/**
 * One layer for every image, one for each system, and the rest for a pool or for a band of
 * releases. An image's vendor-data comes to about `bytes`, as do its Ignition configs on Flatcar.
 * Each of the rest grows by `padding` bytes of text, and by `filesEach` entries of write_files,
 * which cost more to parse.
 */
export function catalogOf(layers, { bytes = 4096, padding = 0, filesEach = 0 } = {}) {
  const files = {};
  const add = (name, match, contents) => {
    files[`${name}/layer.yaml`] = JSON.stringify({ match });
    for (const [file, text] of Object.entries(contents)) files[`${name}/${file}`] = text;
  };
  add(
    "00-base",
    {},
    {
      "time.yaml": cloudConfig(
        "ntp:\n  enabled: true\n  servers: [a.example.com, b.example.com]\ntimezone: UTC",
      ),
    },
  );
  for (const os of SYSTEMS) {
    const lines = Array.from({ length: Math.floor((bytes - 1400) / 66) }, () => filler(64));
    const config = `packages: [curl, nvme-cli]\nwrite_files:\n  - path: /etc/platform\n    content: |\n      ${lines.join("\n      ")}`;
    // The check refuses a unit with a very long line, so the filler is many comments.
    const contents = filler(bytes * 0.625).replace(/.{1,256}/g, "#$&\n");
    const unit = {
      systemd: { units: [{ name: "platform.service", contents }] },
    };
    add(
      `10-${os}`,
      { os },
      os === "flatcar" ? { "units.ign": ignition(unit) } : { "setup.yaml": cloudConfig(config) },
    );
  }
  for (let index = 0; index < layers - 5; index++) {
    const match =
      index % 2
        ? { labels: { pool: `p${index}` } }
        : { os: SYSTEMS, release: `>=${100 + index} <${102 + index}` };
    const config = `ntp:\n  servers: [ntp${index}.example.com]\nruncmd:\n  - [logger, layer-${index}]\nfinal_message: x${filler(padding)}`;
    const entries = Array.from(
      { length: filesEach },
      (_, n) =>
        `\n  - { path: /etc/site/${index}/${n}.conf, content: "setting ${n} of layer ${index}" }`,
    );
    const writeFiles = filesEach ? `\nwrite_files:${entries.join("")}` : "";
    add(`20-${index}`, match, { "own.yaml": cloudConfig(config + writeFiles) });
  }
  return files;
}

/** Layers of nearly 1 MiB, each for its own pool. `file` makes a name and a text of that size. */
export function largeLayers(count, file) {
  const layers = Array.from({ length: count }, (_, index) => {
    const [name, text] = file(2 ** 20 - 8192, index);
    return [
      [`${index}/layer.yaml`, `match: { labels: { pool: p${index} } }`],
      [`${index}/${name}`, text],
    ];
  });
  return Object.fromEntries(layers.flat());
}

export const largeScript = (bytes) => ["run.sh", `#!/bin/sh\n#${filler(bytes)}\n`];

export function largeYaml(bytes) {
  const entry = (_, n) => `\n  - { path: /etc/site/${1e6 + n}.conf, content: x${filler(16)} }`;
  const entries = Array.from({ length: bytes / entry(0, 0).length }, entry);
  return ["files.yaml", cloudConfig(`write_files:${entries.join("")}`)];
}

export function largeIgnition(bytes, index) {
  const files = [{ path: `/etc/${index}`, contents: { source: `data:,${filler(bytes)}` } }];
  return ["files.ign", ignition({ storage: { files } })];
}

/**
 * Queries that no broker has seen. Each matches the layers of one of `spread` pools, and of one band
 * of releases. The pool decides the band, unless they are to `mix` freely.
 */
export function unseenQueries(spread, os = undefined, mix = false) {
  return () => {
    const index = pick(spread >> 1) * 2;
    const band = mix ? pick(spread >> 1) * 2 : index;
    return `os=${os ?? SYSTEMS[pick(3)]}&release=${100 + band}.${pick(1e9)}&arch=x86_64&label.pool=p${index + 1}`;
  };
}

/** A fleet's worth of images, asked for again and again. */
export function fleetQueries(os = undefined) {
  const queries = Array.from({ length: 200 }, unseenQueries(5, os));
  return () => queries[pick(queries.length)];
}

export const freshNonce = () => `nonce=${crypto.randomUUID()}`;
export const oneOf = (items) => items[pick(items.length)];
