import * as fc from "fast-check";
import { expect, test, vi } from "vitest";
import { CLAIMS, cacheDocuments, plainDocument } from "../../functions/broker/documents.ts";
import { OPEN_MANIFEST } from "../../shared/catalog/catalog.ts";
import { indexCatalog } from "../../shared/catalog/select.ts";
import { isWhole, toWhole } from "../../shared/pieces.ts";
import { Passages } from "../../shared/provisioners/passages.ts";
import { RENDERERS, renderPlatformData } from "../../shared/provisioners/renderers.ts";
import { parseSelector } from "../../shared/selector/selector.ts";
import { toValueMap } from "../../shared/yaml/value.ts";

const AWKWARD = ["a", '"', "\\", "\n", "\0", "é", "😀", "\ud800", "\u2028", "\ufeff", "@", "{{"];
// A real mark is the nearest that an author could come to one of another process.
const piece = fc.constantFrom(...AWKWARD, "MIME-Version:", new Passages().mark("another's"));
const text = fc
  .tuple(fc.array(piece, { maxLength: 4 }), fc.boolean())
  .map(([pieces, isLong]) => pieces.join(isLong ? "x".repeat(260) : ""));
const list = fc.array(fc.oneof(text, fc.record({ key: text }), fc.array(text, { maxLength: 2 })), {
  maxLength: 3,
});
const nested = (depth, value) => (depth ? { deep: nested(depth - 1, value) } : value);
const setting = fc
  .tuple(fc.constantFrom(0, 1, 6, 7, 9), fc.oneof(text, list))
  .map(([depth, value]) => nested(depth, value));
const files = fc.array(fc.record({ content: text, defer: fc.boolean() }, { requiredKeys: [] }), {
  maxLength: 4,
});
const config = fc.record(
  { one: setting, user: setting, runcmd: list, packages: setting, write_files: files },
  { requiredKeys: [] },
);
const file = fc.oneof(
  {
    weight: 3,
    arbitrary: config.map((it) => ({
      kind: "cloud-config",
      content: JSON.stringify(toValueMap(it)),
    })),
  },
  text.map((it) => ({ kind: "cloud-config", jinja: true, content: `${it}\none: {{ user }}` })),
  fc.record({ kind: fc.constantFrom("script", "boothook"), content: text }),
  fc.record({
    kind: fc.constant("ignition"),
    content: fc.oneof(text, fc.constantFrom("{}", "y".repeat(300))),
  }),
);
const layer = fc.record({
  overridable: fc.boolean(),
  replace: fc.subarray([["one"], ["one", "deep"], ["write_files"]], { maxLength: 1 }),
  files: fc.array(file, { maxLength: 3 }),
});
const named = (layers) =>
  layers.map((it, index) => ({
    ...OPEN_MANIFEST,
    ...it,
    name: `l${index}`,
    // The check lets a layer replace only what its own cloud-config sets.
    replace: (it.files.some(({ kind }) => kind === "cloud-config") && it.replace) || [],
    files: it.files.map((one, number) => ({ ...one, name: `f${number}` })),
  }));

/** Renders some layers as a revision in which they all match. */
function renderer() {
  const render = cacheDocuments();
  return (kind, id, layers) =>
    render(kind, { id, catalog: { layers }, ...indexCatalog({ layers }) }, parseSelector([]));
}

test("a document that is put together from passages is the one that is rendered whole", async () => {
  const render = renderer();
  const same = async (kind, revision, layers, whole) =>
    expect(Buffer.from(toWhole(await render(kind, revision, layers))).toString("latin1")).toBe(
      Buffer.from(whole).toString("latin1"),
    );
  await fc.assert(
    fc.asyncProperty(fc.array(layer, { maxLength: 5 }).map(named), async (all) => {
      for (const layers of [all, all.slice(1), all.slice(0, -1)]) {
        const revision = crypto.randomUUID();
        const data = renderPlatformData(layers);
        const claims = { revision, layers: layers.map(({ name }) => name), ...data };
        await same(CLAIMS, revision, layers, JSON.stringify(claims));
        for (const it of RENDERERS)
          await same(plainDocument(it), revision, layers, await it.toDocument(data));
      }
    }),
    { numRuns: 500, seed: 1 },
  );
});

test("an outline does not grow with its layers' lists, scalars, scripts and configs", async () => {
  const outlinesOf = (count) => {
    const items = Array.from({ length: count }, (_, index) => `item ${index}`);
    const content = items.join("\n");
    const settings = {
      apt: { key: content, packages: items },
      runcmd: items,
      write_files: items.map((path, index) => ({ path, defer: index % 2 === 0 })),
    };
    const files = [
      { kind: "cloud-config", content: JSON.stringify(toValueMap(settings)) },
      { kind: "script", content },
      { kind: "ignition", content },
    ];
    return Promise.all(
      RENDERERS.map(
        async (it) => (await it.outliner(new Passages()).document(named([{ files }]))).length,
      ),
    );
  };
  expect(await outlinesOf(5000)).toEqual(await outlinesOf(100));
});

test("documents stay right when they outgrow all that is kept", async () => {
  const render = renderer();
  const script = (index) => ({ files: [{ kind: "script", content: `${index}`.padEnd(2 ** 20) }] });
  const [shared, ...others] = named(Array.from({ length: 14 }, (_, index) => script(index)));
  const requests = [...others, ...others].map(async (other) => {
    const document = await render(plainDocument(RENDERERS[0]), other.name, [shared, other]);
    return Buffer.from(renderPlatformData([shared, other])["vendor-data"]).equals(
      toWhole(document),
    );
  });
  expect(await Promise.all(requests)).not.toContain(false);
  const again = await render(plainDocument(RENDERERS[0]), others[0].name, [shared, others[0]]);
  expect(
    Buffer.from(toWhole(again)).toString() ===
      renderPlatformData([shared, others[0]])["vendor-data"],
  ).toBe(true);
});

test("among more documents than fit, only one that is asked for often is kept", async () => {
  const render = renderer();
  const layers = named([{ files: [{ kind: "script", content: "x".repeat(2 ** 20) }] }]);
  const ask = (revision) => render(plainDocument(RENDERERS[0]), `${revision}`, layers);
  const first = await ask("first");
  for (let index = 0; index < 20; index++) await ask(index);
  const [once, twice, thrice] = [await ask(10), await ask(10), await ask(10)];
  expect([first, once, twice, thrice].map(isWhole)).toEqual([true, false, false, true]);
  expect((await ask(10)) === thrice).toBe(true);
});

test("an outline outlasts its document, but not for ever", async () => {
  const render = renderer();
  const plain = plainDocument(RENDERERS[0]);
  const watched = { ...plain, outline: vi.fn(plain.outline) };
  const layersOf = (word) =>
    named([{ files: [{ kind: "script", content: word.padEnd(2 ** 20) }] }]);
  const timesOutlined = async () => {
    await render(watched, "first", layersOf("first"));
    return watched.outline.mock.calls.length;
  };
  expect(await timesOutlined()).toBe(1);
  // Revisions with the same script fill the cache of documents, and add no passage.
  for (let index = 0; index < 10; index++) await render(plain, `same ${index}`, layersOf("first"));
  expect(await timesOutlined()).toBe(1);
  for (let index = 0; index < 10; index++) await render(plain, `${index}`, layersOf(`${index}`));
  expect(await timesOutlined()).toBe(2);
});

test("when outlines outgrow their room, the oldest go and the rest stay", async () => {
  const render = renderer();
  const outline = vi.fn(() => "x".repeat(2 ** 20));
  const kind = { ...plainDocument(RENDERERS[0]), outline };
  const isOutlinedAgain = async (revision) => {
    outline.mockClear();
    await render(kind, `${revision}`, []);
    return outline.mock.calls.length > 0;
  };
  for (let index = 0; index < 30; index++) await render(kind, `${index}`, []);
  expect([await isOutlinedAgain(16), await isOutlinedAgain(14)]).toEqual([false, true]);
});
