import { expect } from "vitest";
import { codeBlock } from "../support/docs.ts";
import { outputOf, start } from "../support/process.ts";
import { isRoot } from "./newcomer.ts";

const block = (marker) => codeBlock("docs/deploy-cloudflare.md", marker);

/**
 * Runs the guide's commands for `wrangler dev`, in a network namespace that has only loopback. Two
 * shells stand for its two terminals.
 */
export async function followWranglerGuide(user, cwd, catalog) {
  const options = { cwd, env: user.env };
  // A user who is not root may make a network namespace only inside a user namespace.
  const isolated = ["unshare", "--net", ...(isRoot ? [] : ["--map-root-user"])];
  const withLoopback = [
    "sh",
    "-ec",
    'PATH=$PATH:/usr/sbin:/sbin ip link set lo up; exec "$@"',
    "-",
  ];
  await using worker = await start(
    [...isolated, ...withLoopback, ...user.shell(block("CF_FETCH") + block("npx wrangler dev"))],
    /Ready on/,
    options,
  );
  const beside = [
    "nsenter",
    `--target=${worker.pid}`,
    "--net",
    ...(isRoot ? [] : ["--user", "--preserve-credentials"]),
  ];
  const inTerminal = (script) => outputOf([...beside, ...user.shell(script)], options);

  const publish = block("verify reply.jws").replace("publish catalog", `publish ${catalog}`);
  const printed = await inTerminal(publish + block("instance put"));
  expect(printed).toContain("ntp");
  expect(printed).toMatch(/local-hostname"?: ?"?web-1/);

  const listening = (await inTerminal("ss -Hltn")).trim().split("\n");
  expect(listening.filter((line) => !/ 127\.0\.0\.1:\d/.test(line))).toEqual([]);
  // The kernel counts each packet that had no route, as any to an outside address or resolver has here.
  const counters = await inTerminal("nstat -asz IpOutNoRoutes Ip6OutNoRoutes UdpNoPorts");
  expect(counters.match(/(?<=^\w+ +)\d+/gm)).toEqual(["0", "0", "0"]);

  const added = await inTerminal("git init -q && git add -A --dry-run");
  expect(added).not.toMatch(/\.dev\.vars|\.wrangler\/|reply\.jws/);
}
