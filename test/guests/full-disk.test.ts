import { randomBytes } from "node:crypto";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { marked } from "../support/catalog.ts";
import { createClient } from "../support/client.ts";
import { makeKeys } from "../support/keys.ts";
import { ROOT, start } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";

// This test is in this suite because mounting a small disk needs root.
test("on a full disk, writes say 503, reads go on, and nothing acknowledged is lost", async () => {
  const [keys, disk] = [await makeKeys(), await scratchFolder("disk")];
  const env = {
    ...keys.secrets,
    BOOTSEAL_DATABASE: join(disk, "db"),
    BOOTSEAL_PORT: "0",
    BOOTSEAL_SEED_NETWORKS: "127.0.0.1",
  };
  const onSmallDisk = [
    "unshare",
    "--mount",
    "sh",
    "-ec",
    'mount -t tmpfs -o size=4m none "$0"; exec "$@"',
    disk,
  ];
  await using server = await start(
    [...onSmallDisk, process.execPath, join(ROOT, "dist/node/server.js")],
    /Listening on (\S+)\n/,
    { env },
  );
  const broker = createClient(server.match[1], keys);
  const ballast = `/proc/${server.pid}/root${disk}/ballast`;
  await writeFile(ballast, Buffer.alloc(2 * 1024 * 1024));
  await broker.publish(marked("kept"));

  const userData = randomBytes(60_000).toString("hex");
  const put = (id) =>
    broker.api("PUT", `/v1/instances/${id}`, {
      delivery: "seed-url",
      selector: { os: "a" },
      userData: btoa(userData),
    });
  const replies = [];
  for (let index = 0; index < 20; index++) replies.push(await put(`vm-${index}`));
  expect(new Set(replies.map(({ status }) => status))).toEqual(new Set([201, 503]));
  const large = { ...marked("lost"), "10-mark/a.sh": `#!/bin/sh\n#${userData}${userData}` };
  expect((await broker.api("POST", "/v1/revisions", { files: large })).status).toBe(503);
  expect(await broker.text("/vendor-data?os=a")).toContain("kept");

  await rm(ballast);
  for (const { body } of replies.filter(({ status }) => status === 201))
    expect(await broker.text(`${body.seedUrl}user-data`)).toBe(userData);
  expect((await put("vm-19")).status).toBe(201);
});
