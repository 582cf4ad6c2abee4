import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { fetchImageData, fetchInstanceData } from "../../infra/guest/exchange.ts";
import { cloudConfig, folderOf, marked } from "./catalog.ts";
import { brokerForFile, proxyForFile } from "./file-broker.ts";
import { AGENT, run } from "./process.ts";

export const USER_DATA = Buffer.of(0x1f, 0x8b, 0, 0xff, 0x0d, 0x0a);
/** A careless reader of UTF-8 takes the escape for a part of the broken character before it. */
export const HIDDEN_ESCAPE = Buffer.from("\xff\x1b[2Jword\xff", "latin1");
export const AS_WEB = ["--token-file", "web.token"];

/**
 * A broker with two instances, behind a proxy that is honest at the start of each test, and guests
 * to fetch from it.
 */
export async function setUpFetching(settings = {}) {
  const broker = await brokerForFile(
    {
      ...marked("base"),
      "20-eu/layer.yaml": "match: { os: debian, release: 12, labels: { region: eu } }",
      "20-eu/zone.yaml": cloudConfig("timezone: Europe/Paris"),
    },
    { settings },
  );
  const proxy = await proxyForFile(broker);
  const web = await broker.register("web", {
    delivery: "token",
    networkConfig: "version: 2\n",
    userData: USER_DATA.toString("base64"),
  });
  const bare = await broker.register("bare", { delivery: "token" });

  async function createGuest(keys = broker.keys) {
    const folder = await folderOf({
      "os-release": 'ID=debian\nVERSION_ID="12"\n',
      "web.token": `${web.token}\n`,
      "bare.token": `\ufeff${bare.token}\r\n`,
    });
    const out = join(folder, "out");
    const fixed = ["--trust", keys.paths.trust, "--out", "out", "--os-release", "os-release"];
    const call = (args, url = proxy.url) => ["fetch", "--url", url, ...fixed, ...args];
    const options = { cwd: folder, env: { XDG_STATE_HOME: folder } };
    return {
      folder,
      out,
      call,
      options,
      read: (name) => readFile(join(out, name), "utf8"),
      fetch: (args = [], url?) => run([...AGENT, ...call(args, url)], options),
    };
  }

  /** Makes one attempt with the agent's own code, for `AS_WEB` or for an image, and starts no program. */
  function fetchInProcess(args, url = proxy.url) {
    const attempt = { url, trust: broker.keys.trust, signal: new AbortController().signal };
    return args === AS_WEB
      ? fetchInstanceData(attempt, { delivery: "token", obtain: async () => web.token })
      : fetchImageData(attempt, { os: "debian", release: "12" });
  }

  async function expectFailure(guest, args, code, reason, url?) {
    const result = await guest.fetch(args, url);
    expect(result).toMatchObject({
      code,
      stdout: "",
      stderr: expect.stringMatching(/^bootseal-guest: \P{Cc}*\n$/u),
    });
    expect(result.stderr).toMatch(reason);
    expect(result.stderr).not.toContain(web.token);
    expect(existsSync(guest.out)).toBe(false);
  }

  return {
    broker,
    proxy,
    revision: broker.revision,
    web,
    bare,
    createGuest,
    fetchInProcess,
    expectFailure,
  };
}
