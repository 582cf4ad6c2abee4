import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdir, readFile } from "node:fs/promises";
import { createServer } from "node:https";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { folderOf } from "../support/catalog.ts";
import { setUpFetching } from "../support/guest-fetch.ts";
import { CLOUD_INIT, installGuest } from "../support/guest-image.ts";
import { startProxy } from "../support/guest-proxy.ts";
import { AGENTS, outputOf, run, withMounts } from "../support/process.ts";
import { createChain } from "./support/authorities.ts";

const { broker, web, createGuest } = await setUpFetching();
const chain = await createChain({ names: "DNS:boot.example.test,IP:::1" });

test("in a root that has musl and no glibc, the installed agent fetches an instance by name", async () => {
  await using proxy = await startProxy(broker, chain);
  const url = `https://boot.example.test:${proxy.port}`;
  const loader = `/lib/ld-musl-${process.arch === "x64" ? "x86_64" : "aarch64"}.so.1`;
  // musl's loader is also a program, so it can stand for the shell that shows the image's CPU.
  const musl = { content: await readFile(loader), mode: 0o755 };
  const root = await folderOf({
    ...CLOUD_INIT,
    [loader]: musl,
    "/bin/sh": musl,
    "/etc/hosts": "127.0.0.1 boot.example.test\n",
    "/etc/ssl/cert.pem": await readFile(chain.ca, "utf8"),
    "/token": web.token,
  });
  // Mbed TLS seeds itself from this device.
  await mkdir(join(root, "dev"));
  await outputOf(["cp", "--archive", "/dev/random", join(root, "dev")]);
  await installGuest(root, url, broker.keys, ["--mode", "datasource", "--token-file", "/token"]);
  expect((await run(["chroot", root, loader])).stderr).toContain("musl libc");
  await outputOf([
    ...["chroot", root, "/usr/bin/bootseal-guest", "fetch", "--url", url],
    ...["--trust", "/etc/bootseal/trust.json", "--token-file", "/token", "--out", "/seed"],
  ]);
  expect(await readFile(join(root, "seed/meta-data"), "utf8")).toContain("instance-id: web");
});

test.each(Object.entries(AGENTS))("the %s agent reaches a broker at ::1", async (_, agent) => {
  await using proxy = await startProxy(broker, chain);
  const [listener] = proxy.server.listeners("request");
  const server = createServer(chain, listener).listen(0, "::1");
  onTestFinished(() => void server.close());
  await once(server, "listening");

  const hosts = join(await folderOf({ hosts: "::1 boot.example.test\n" }), "hosts");
  const withHosts = withMounts(`mount --bind "${hosts}" /etc/hosts`);
  for (const host of ["[::1]", "boot.example.test"]) {
    const guest = await createGuest();
    const args = ["--ca", chain.ca, "--token-file", "web.token"];
    const call = guest.call(args, `https://${host}:${server.address().port}`);
    await outputOf([...withHosts, ...agent, ...call], guest.options);
    expect(existsSync(join(guest.out, "meta-data")), host).toBe(true);
  }
});
