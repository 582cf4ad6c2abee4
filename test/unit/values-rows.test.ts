// biome-ignore-all lint/suspicious/noTemplateCurlyInString: this is the syntax of a placeholder.
import { describe, expect, test } from "vitest";
import { ignition } from "../support/catalog.ts";
import { layer } from "../support/layer.ts";
import { problemsIn } from "../support/problems.ts";

describe("every row is checked", () => {
  const rows = (count, values) =>
    `region:\n${Array.from({ length: count }, (_, index) => `  r${index}: ${values(index)}\n`).join("")}`;

  test("and a problem that many have is reported once", async () => {
    const files = { "values.yaml": rows(5, () => ""), ...layer("a", "each: region", "npt: {}") };
    expect(await problemsIn(files)).toEqual([
      expect.stringMatching(
        /^error a\/config.yaml:2: for region r0, r1, r2 and 2 more: unknown key/,
      ),
    ]);
  });

  test("for secrets, which are not repeated", async () => {
    const files = {
      "values.yaml": rows(2, (index) => `{ proxy: "http://${index ? "me:hunter2@" : ""}a" }`),
      ...layer("a", "each: region", "apt: { proxy: ${{ proxy }} }"),
    };
    const problems = await problemsIn(files);
    expect(problems).toEqual([
      expect.stringMatching(/a\/config.yaml:2: for region r1: this public layer holds/),
    ]);
    expect(problems[0]).not.toContain("hunter2");
  });

  test.each(["", "match: { os: flatcar, release: '>9.4' }", "match: { labels: { tier: gpu } }"])(
    "merged with a layer that has %j",
    async (manifest) => {
      const files = {
        "values.yaml": rows(40, (index) => `{ folder: ${index === 33 ? "link" : "other"} }`),
        "a/layer.yaml": manifest,
        "a/a.ign": ignition({ storage: { links: [{ path: "/link", target: "/b" }] } }),
        "b/layer.yaml": "each: region",
        "b/b.ign": ignition({ storage: { files: [{ path: "/${{ folder }}/file" }] } }),
      };
      expect(await problemsIn(files)).toEqual([
        expect.stringMatching(/^error b\/b.ign:1: for region r33: once merged over a\/a.ign/),
      ]);
    },
  );

  test("merged to the last of a thousand, beside a large config", async () => {
    const source = `data:,${"a".repeat(50_000)}`;
    const files = {
      "values.yaml": rows(1000, (index) => `{ folder: ${index === 999 ? "link" : `f${index}`} }`),
      "a/layer.yaml": "",
      "a/a.ign": ignition({
        storage: {
          links: [{ path: "/link", target: "/b" }],
          files: [{ path: "/c", contents: { source } }],
        },
      }),
      "b/layer.yaml": "each: region",
      "b/b.ign": ignition({ storage: { files: [{ path: "/${{ folder }}/file" }] } }),
    };
    expect(await problemsIn(files)).toEqual([
      expect.stringContaining("for region r999: once merged"),
    ]);
  });

  const large = "a".repeat(900_000);

  test("against the limit of a layer, before its text is made", async () => {
    const files = {
      "values.yaml": rows(2, (index) => `{ v: ${index ? large : "a"} }`),
      ...layer("a", "each: region", `locale: ${"${{ v }}".repeat(10_000)}`),
    };
    expect(await problemsIn(files)).toEqual([
      expect.stringMatching(/^error a:1: for region r1: .*limit of 1 MiB/),
    ]);
  });

  test("against the limit of a guest, which gets one row and not all", async () => {
    const withLayers = (names) =>
      Object.assign(
        { "values.yaml": rows(3, (index) => `{ v: ${index ? large : "a"} }`) },
        ...[...names].map((name) => layer(name, "each: region", "locale: ${{ v }}")),
      );
    expect(await problemsIn(withLayers("abcd"))).toEqual([]);
    expect(await problemsIn(withLayers("abcde"))).toEqual([
      expect.stringMatching(/^error e\/config.yaml:1: for region r1: one guest could get 4.3 MiB/),
    ]);
  });

  test("unless that is too much work, which is refused before it starts", async () => {
    const files = {
      "values.yaml": rows(1000, () => ""),
      ...layer("a", "each: region", `locale: ${large}`),
    };
    expect(await problemsIn(files)).toEqual([expect.stringContaining("counted once for each row")]);
  });
});

// A search for each mistake's nearest name would take the square of their number.
describe("of very many mistakes, only the first get a suggestion", () => {
  const names = (count, prefix) => Array.from({ length: count }, (_, index) => prefix + index);

  test.each([
    [
      "placeholders",
      {
        "values.yaml": `region: { eu: { ${names(50_000, "value")} } }`,
        "a/layer.yaml": "each: region",
        "a/a.sh": `#!/bin/sh\n${"${{ valu1 }}\n".repeat(50_000)}`,
      },
      'did you mean "value1"',
    ],
    [
      "rows in a match",
      {
        "values.yaml": `region: { ${names(10_000, "row")} }`,
        "a/layer.yaml": `match: { labels: { region: [${names(50_000, "rov")}] } }`,
      },
      "the nearest is",
    ],
  ])("%s", async (_, files, suggestion) => {
    const problems = await problemsIn(files);
    expect(problems[0]).toContain(suggestion);
    expect(problems.at(-1)).not.toContain(suggestion);
  });
});
