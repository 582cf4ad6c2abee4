import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { brokerForFile } from "../support/file-broker.ts";
import { honest } from "../support/guest-proxy.ts";
import { createGuest, statusOf } from "./support/reporting.ts";

const SCRIPT = new URL("../../shared/provisioners/ignition/report.sh", import.meta.url);

const broker = await brokerForFile({ "10/layer.yaml": "" });

/** Runs the script as a later boot does, with a report that is made but not yet sent. */
async function send(jail, seedUrl) {
  await jail.write("/report/report.sh", await readFile(SCRIPT));
  await jail.write("/report/merged", "a.service\n");
  await jail.write("/report/seed-url", `${seedUrl.slice(0, -1)}\n`);
  await jail.write("/report/report.json", '{"state":"ready"}\n');
  return jail.run(["env", "--chdir=/report", "timeout", "30", "sh", "report.sh", "seed"]);
}

test("an Ignition guest's report outlasts a proxy's 404", async () => {
  await using guest = await createGuest(broker, {});
  guest.proxy.behave = (request) =>
    guest.reports().length > 1 ? honest(request) : void request.response.writeHead(404).end();
  expect(await send(guest.jail, guest.seedUrl)).toMatchObject({ code: 0 });
  expect(await guest.status()).toMatchObject({ state: "ready" });
});

test("an Ignition guest's report follows a redirect, as Ignition did", async () => {
  await using guest = await createGuest(broker, {});
  const { seedUrl } = await broker.register("moved", {});
  guest.proxy.behave = ({ response }) =>
    void response.writeHead(301, { location: `${seedUrl}report` }).end();
  expect(await send(guest.jail, guest.seedUrl)).toMatchObject({ code: 0 });
  expect(await statusOf(broker, "moved")).toMatchObject({ state: "ready" });
});

test("an Ignition guest's report is given up once the broker says that the instance is gone", async () => {
  await using guest = await createGuest(broker, {});
  const { seedUrl } = await broker.register("deleted", {});
  await broker.api("DELETE", "/v1/instances/deleted");
  const { code, stdout } = await send(guest.jail, seedUrl);
  expect([code, stdout]).toEqual([0, "The broker answered the report with 404.\n"]);
});
