import * as fc from "fast-check";

// Generates Ignition configs, valid and not. It shares nothing with the product's description of
// the spec, so that a mistake there is not repeated here.

const SHA512 = `sha512-${"ab".repeat(64)}`;
const GUID = "0fc63daf-8483-4772-8e79-3d69d8477de4";

/** Gives a good value most of the time, so that many configs have one fault or none. */
const pick = (good, bad = []) =>
  fc.oneof(
    { weight: 11, arbitrary: fc.constantFrom(...good) },
    fc.constantFrom(...bad, ...good.slice(0, 1)),
  );
const usually = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 20 });
const sometimes = (arbitrary, weight = 2) =>
  fc.oneof({ weight, arbitrary: fc.constant(undefined) }, arbitrary);
const rarely = (arbitrary) => sometimes(arbitrary, 9);
const list = (item, maxLength = 2) => fc.array(item, { maxLength });
const some = (item, maxLength = 2) => fc.array(item, { minLength: 1, maxLength });
const record = (fields) => fc.record(fields, { noNullPrototype: true });
const joined = (pieces, maxLength) =>
  list(fc.constantFrom(...pieces), maxLength).map((it) => it.join(""));

const flag = pick([true, false, null], ["true", 1]);
const count = pick([0, 1, 2], [1.5, "1", 1e30, []]);
const word = pick(["a", "b", "c", "é\u2028\u007f"], ["", 5, null]);
const words = list(word, 3);
const path = pick(
  ["/a", "/a/b", "/a/b/c", "/ab", "/a-b", "/c", "/etc/systemd/system/a.service"],
  ["a", "", "/a/", "//a", "/a/../b", "/.", "/", "/etc/systemd/system/a.service.d/a.conf"],
);
const device = pick(["/dev/a", "/dev/b", "/dev/c"], ["dev/a", "", "/dev/a/"]);
const mode = pick([420, 0, 493, 4095], [4096, -1, "420"]);
const label = pick(
  ["a", "b", "", ..."11 12 13 15 16 17".split(" ").map((n) => "x".repeat(Number(n)))],
  ["a:b", "é".repeat(19), ...[36, 37, 47, 48, 256, 257].map((length) => "x".repeat(length))],
);
const hash = pick(
  [SHA512, `sha256-${"AB".repeat(32)}`],
  ["sha512-00", "md5-00", "sha512", "", `${SHA512}0`],
);
const compression = rarely(pick(["gzip", ""], ["xz"]));
const webUrl = pick(
  ["https://a/b", "https://a:1/c?d#e", "HTTPS://u:p@[::1]"],
  ["", "a", "ftp://a", "https://a b"],
);
const anyUrl = fc.oneof(
  fc
    .tuple(
      fc.constantFrom(
        "http://",
        "https://a",
        "tftp://a",
        "s3://a/b",
        "gs://a",
        "file://",
        "arn:aws:s3:::",
        "arn:",
      ),
      joined(
        [..."aa//::@?#% \t[]é1<{\\", "%41", "%c3", "[::1]", "?versionId=", "accesspoint/", "s3:"],
        4,
      ),
    )
    .map((parts) => parts.join("")),
  fc
    .tuple(
      pick(["data:"], ["DATA:"]),
      joined(
        ["text/plain", "font/a", "x-a/", ";a=b", ';a="b,"', ";a=%", ";base64", ";base64", ";", "a"],
        2,
      ),
      pick([","], [""]),
      joined([...'a=,?%# \n"é[+-', "%0A", "YQ==", "YWFh", "YQ"], 3),
    )
    .map((parts) => parts.join("")),
);
const header = record({ name: usually(word), value: usually(word) });
const resource = fc.oneof(
  record({
    source: usually(pick(["data:,a", "data:,b", "data:;base64,YQ==", ""])),
    compression,
    verification: rarely(record({ hash: usually(hash) })),
    httpHeaders: sometimes(list(header), 20),
  }),
  record({
    source: webUrl,
    compression,
    verification: record({ hash }),
    httpHeaders: sometimes(list(header)),
  }),
);
const owner = rarely(record({ id: sometimes(count, 1), name: sometimes(word, 1) }));
const node = { path: usually(path), overwrite: rarely(flag), user: owner, group: owner };
const file = record({
  ...node,
  mode: sometimes(mode),
  contents: usually(resource),
  append: rarely(list(resource)),
});
const directory = record({ ...node, mode: sometimes(mode) });
const link = record({
  ...node,
  target: usually(pick(["/a", "/c/", "../c", "b"], [""])),
  hard: sometimes(flag, 1),
});
const guid = rarely(pick([GUID, GUID.toUpperCase(), ""], ["1", `${GUID}\n`]));
const partition = record({
  number: usually(pick([1, 2, 3, 4, 0])),
  label: sometimes(label, 1),
  startMiB: sometimes(pick([0, 10, 19, 20, 30]), 1),
  sizeMiB: sometimes(pick([0, 10, 11, 30]), 1),
  guid,
  typeGuid: guid,
  shouldExist: rarely(flag),
  wipePartitionEntry: rarely(flag),
  resize: rarely(flag),
});
const disk = record({
  device: usually(device),
  wipeTable: rarely(flag),
  partitions: list(partition, 3),
});
const raid = record({
  name: usually(word),
  level: usually(
    pick(["raid0", "stripe", "linear", "1", "mirror", "raid4", "5", "raid6", "10"], ["raid3", ""]),
  ),
  devices: usually(list(device)),
  spares: sometimes(count),
  options: sometimes(words),
});
const filesystem = record({
  device: usually(device),
  format: usually(pick(["ext4", "xfs", "btrfs", "vfat", "swap", "none", ""], ["ntfs"])),
  label: sometimes(label, 1),
  path: rarely(path),
  uuid: rarely(word),
  wipeFilesystem: rarely(flag),
  options: rarely(words),
  mountOptions: rarely(words),
});
const tang = record({
  url: usually(webUrl),
  thumbprint: usually(word),
  advertisement: sometimes(pick(["{}", "", "{"])),
});
const custom = record({
  pin: usually(pick(["tpm2", "sss", "tang", "other", ""])),
  config: usually(word),
  needsNetwork: sometimes(flag),
});
const luks = record({
  name: usually(pick(["a", "b"], ["a/b"])),
  device: usually(device),
  label: rarely(label),
  keyFile: rarely(resource),
  uuid: rarely(word),
  options: rarely(words),
  wipeVolume: rarely(flag),
  discard: rarely(flag),
  openOptions: rarely(words),
  cex: sometimes(record({ enabled: flag }), 4),
  clevis: sometimes(
    record({
      tang: sometimes(list(tang)),
      tpm2: sometimes(flag),
      threshold: sometimes(count),
      custom: sometimes(custom),
    }),
    1,
  ),
});
const unitText = fc
  .tuple(
    fc.constantFrom("[Unit]\n", "[Unit]\n", "", "a"),
    joined(
      [..."\n\n\r []#;=\\", "\\\n", "\\ \n", "a", "A=b\n", "A=b", "[Install]\n", "x".repeat(2048)],
      5,
    ),
  )
  .map((parts) => parts.join(""));
const unit = record({
  name: usually(
    pick(
      ["a.service", "b@c.timer", "d.mount", ".slice"],
      ["a", "a.conf", "a.service/b", "a.Service"],
    ),
  ),
  enabled: rarely(flag),
  mask: rarely(flag),
  contents: sometimes(pick(["[Install]\nA=b", ""], ["[Unit"]), 1),
  dropins: sometimes(
    list(record({ name: usually(pick(["a.conf", "b.conf"], ["a"])), contents: word })),
  ),
});
const account = {
  name: usually(word),
  passwordHash: rarely(word),
  system: rarely(flag),
  shouldExist: rarely(flag),
};
const user = record({
  ...account,
  uid: rarely(count),
  sshAuthorizedKeys: sometimes(words),
  groups: sometimes(words),
  ...Object.fromEntries(
    ["gecos", "homeDir", "primaryGroup", "shell"].map((key) => [key, rarely(word)]),
  ),
  ...Object.fromEntries(
    ["noCreateHome", "noUserGroup", "noLogInit"].map((key) => [key, rarely(flag)]),
  ),
});
const storage = (lists) => record({ storage: record(lists) });

/**
 * Each kind of config covers a few lists only, since a large one would nearly always have some
 * fault.
 */
export const SECTIONS = {
  files: storage({ files: some(file) }),
  paths: storage({ files: list(file, 1), directories: list(directory), links: list(link) }),
  sources: storage({
    files: some(
      record({
        path: fc.constant("/a"),
        append: some(record({ source: anyUrl, verification: fc.constant({ hash: SHA512 }) }), 1),
      }),
      1,
    ),
  }),
  disks: storage({ disks: some(disk) }),
  raid: storage({ raid: some(raid) }),
  filesystems: storage({ filesystems: some(filesystem) }),
  luks: storage({ luks: some(luks) }),
  units: record({
    systemd: record({ units: some(unit) }),
    storage: record({ directories: list(directory) }),
  }),
  unitFiles: unitText.map((contents) => ({
    systemd: { units: [{ name: "a.service", contents }] },
  })),
  passwd: record({
    passwd: record({ users: list(user), groups: list(record({ ...account, gid: count })) }),
  }),
  kernelArguments: record({
    kernelArguments: record({ shouldExist: words, shouldNotExist: words }),
  }),
  settings: record({
    ignition: record({
      config: rarely(
        record({ merge: list(resource, 1), replace: fc.oneof(resource, fc.constant({})) }),
      ),
      timeouts: sometimes(record({ httpTotal: count, httpResponseHeaders: count })),
      security: sometimes(record({ tls: record({ certificateAuthorities: list(resource) }) }), 1),
      proxy: sometimes(
        record({ httpProxy: usually(webUrl), httpsProxy: usually(webUrl), noProxy: words }),
      ),
    }),
  }),
  misplacedKeys: fc
    .tuple(
      fc.constantFrom("files", "units", "mode", "name", "Path", "hard", "constructor"),
      fc.nat(2),
    )
    .map(([key, depth]) => {
      const extra = (level) => (level === depth ? { [key]: null } : {});
      return { ...extra(0), storage: { ...extra(1), files: [{ path: "/a", ...extra(2) }] } };
    }),
};

/** Seeded, so that every run tries the same configs. */
export async function generateConfigs(section, { count, newestSpec, seed = 1 }) {
  const configs = await fc.sample(fc.noBias(fc.tuple(SECTIONS[section], fc.nat(newestSpec))), {
    seed,
    numRuns: count,
  });
  return configs.map(([config, spec]) =>
    JSON.stringify({ ...config, ignition: { ...config.ignition, version: `3.${spec}.0` } }),
  );
}
