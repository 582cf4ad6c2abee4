import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFile, readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { describe, expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { marked } from "../support/catalog.ts";
import { createClient } from "../support/client.ts";
import { connect } from "../support/connection.ts";
import { makeKeys } from "../support/keys.ts";
import { CLI, DIE_WITH_PARENT, ROOT } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";
import { freePort } from "../support/server.ts";

const keys = await makeKeys();
const get = (path) => `GET ${path} HTTP/1.1\r\nhost: a\r\n\r\n`;

test("behind a proxy, it does not start without the URL that keeps seed URLs on TLS", async () => {
  const settings = { BOOTSEAL_TRUSTED_PROXIES: "127.0.0.1", BOOTSEAL_PUBLIC_URL: "" };
  await expect(startBroker({ keys, settings })).rejects.toThrow("set BOOTSEAL_PUBLIC_URL");
});

describe.each([
  ["server.js", [process.execPath, join(ROOT, "dist/node/server.js")]],
  ["bootseal serve", [...CLI, "serve", "--port", "0", "--state", "."]],
])("%s", (_, command) => {
  /** Each test decides what becomes of the standard output, which nothing reads at first. */
  async function startHost() {
    const [cwd, metricsPort] = [await scratchFolder("host"), await freePort()];
    const env = {
      ...keys.secrets,
      BOOTSEAL_DATABASE: "bootseal.db",
      BOOTSEAL_PORT: "0",
      BOOTSEAL_SEED_NETWORKS: "127.0.0.1",
      BOOTSEAL_METRICS_PORT: `${metricsPort}`,
    };
    const [program, ...args] = [...DIE_WITH_PARENT, ...command];
    const child = spawn(program, args, { cwd, env });
    const exited = once(child, "exit");
    let said = "";
    child.stderr.on("data", (chunk) => (said += chunk));
    const listening = () => /Listening on (\S+)\n/.exec(said)?.[1];
    await expect.poll(listening).toBeDefined();
    return {
      ...createClient(listening(), keys),
      url: listening(),
      cwd,
      child,
      said: () => said,
      async dropped() {
        const metrics = await (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text();
        return Number(/^bootseal_dropped_log_lines_total (\d+)/m.exec(metrics)[1]);
      },
      async stop(signal = "SIGTERM") {
        child.kill(signal);
        return (await exited)[0];
      },
      [Symbol.dispose]: () => child.kill("SIGKILL"),
    };
  }

  test.each(["SIGTERM", "SIGINT"])(
    "after %s, the one file holds every instance",
    async (signal) => {
      using host = await startHost();
      await host.publish(marked("a"));
      for (let index = 0; index < 50; index++) await host.register(`vm-${index}`);
      expect(await host.stop(signal)).toBe(0);
      expect((await readdir(host.cwd)).filter((name) => name.includes(".db-"))).toEqual([]);
      await copyFile(join(host.cwd, "bootseal.db"), join(host.cwd, "copy"));
      using copy = new DatabaseSync(join(host.cwd, "copy"));
      expect(copy.prepare("SELECT 1 FROM objects WHERE key LIKE 'instances/%'").all()).toHaveLength(
        50,
      );
    },
  );

  test("a stop that cannot make the one file whole says so, and fails", async () => {
    using host = await startHost();
    using reader = new DatabaseSync(join(host.cwd, "bootseal.db"));
    reader.exec("BEGIN; SELECT * FROM objects");
    await host.publish(marked("a"));
    expect(await host.stop()).toBe(1);
    await expect.poll(host.said).toContain("keep the -wal file");
  });

  test("deleted or replaced user-data is in no file once the call is answered", async () => {
    using host = await startHost();
    await host.publish(marked("a"));
    const [first, second] = ["the first tenant's", "the second tenant's"].map(btoa);
    async function stored() {
      const names = (await readdir(host.cwd)).filter((name) => name.includes(".db"));
      const files = await Promise.all(names.map((name) => readFile(join(host.cwd, name))));
      return [first, second].filter((it) => files.some((file) => file.includes(it)));
    }
    await host.register("a", { userData: first });
    expect(await stored()).toEqual([first]);
    await host.register("a", { userData: second });
    expect(await stored()).toEqual([second]);
    await host.api("DELETE", "/v1/instances/a");
    expect(await stored()).toEqual([]);
  });

  test("a stop closes idle connections, and then finishes the requests under way", async () => {
    using host = await startHost();
    const layers = Array.from({ length: 14 }, (_, index) => [
      [`l${index}/layer.yaml`, `match: { os: os${index} }`],
      [`l${index}/a.sh`, `#!/bin/sh\n#${`${index}`.padEnd(1_000_000, "x")}`],
    ]);
    // No guest's reply is large enough to fill the socket's buffers, but a whole revision is.
    const path = `/v1/revisions/${await host.upload(Object.fromEntries(layers.flat()))}`;
    const whole = (await host.api("GET", path)).text;
    const [silent, keptAlive, sending, receiving] = await Promise.all(
      [
        "",
        get("/healthz"),
        "POST /instance-data HTTP/1.1\r\nhost: a\r\ncontent-length: 2\r\nexpect: 100-continue\r\n\r\n",
        `GET ${path} HTTP/1.1\r\nhost: a\r\nauthorization: Bearer ${keys.tokens.admin}\r\n\r\n`,
      ].map((text) => connect(host.url, text)),
    );
    await receiving.until("200 OK");
    receiving.socket.pause();
    await Promise.all([keptAlive.until("}"), sending.until("100 Continue")]);

    const stopped = host.stop();
    await Promise.all([silent.closed, keptAlive.closed]);
    host.child.kill("SIGTERM");
    sending.socket.write("{}");
    expect(await sending.closed).toMatch(/400 Bad Request.*connection: close.*credential/is);
    receiving.socket.resume();
    expect((await receiving.closed).endsWith(whole)).toBe(true);
    expect(await stopped).toBe(0);
  });

  test("it serves on when its log's reader has ended", async () => {
    using host = await startHost();
    host.child.stdout.destroy();
    host.child.stderr.destroy();
    for (const count of [1, 2]) {
      expect((await host.request("/healthz")).status).toBe(200);
      await expect.poll(host.dropped).toBe(count);
    }
    expect(await host.stop()).toBe(0);
  });

  const REQUESTS = 1000;
  async function overfillLog(host) {
    const labels = Array.from({ length: 30 }, (_, index) => `label.l${index}=${"x".repeat(250)}`);
    await host.publish(marked("a"));
    for (let index = 0; index < REQUESTS; index++)
      await host.text(`/vendor-data?os=a&${labels.join("&")}`);
    expect(await host.dropped()).toBeGreaterThan(0);
  }

  test("it drops the lines that a stalled reader leaves, and tells it how many", async () => {
    using host = await startHost();
    await overfillLog(host);
    let log = "";
    host.child.stdout.on("data", (chunk) => (log += chunk));
    const count = (text) => log.split(text).length - 1;
    const dropped = await host.dropped();
    await expect.poll(() => count('"/vendor-data"')).toBe(REQUESTS - dropped);
    await Promise.all([host.stop(), once(host.child.stdout, "end")]);
    const warnings = [...log.matchAll(/"log-lines-dropped","lines":(\d+)/g)];
    expect(warnings.reduce((sum, [, lines]) => sum + Number(lines), 0)).toBe(dropped);
  });

  test("a stalled reader of its log does not keep it from stopping", async () => {
    using host = await startHost();
    await overfillLog(host);
    expect(await host.stop()).toBe(0);
  });
});
