import { expect, test } from "vitest";
import { marked } from "../support/catalog.ts";
import { inProcessBroker } from "../support/in-process.ts";

const POINTER_EXPIRED = 5001;

test.each([
  ["canary", "unknown-channel"],
  ["stable", "nothing-published"],
])("once %s is deleted it is %s, and no outage brings it back", async (channel, code) => {
  const broker = await inProcessBroker();
  await broker.publish(marked("doomed"), channel);
  const ask = () => broker.text(`/vendor-data?os=a&channel=${channel}`);
  expect(await ask()).toContain("doomed");

  await broker.store.delete(`channels/${channel}`);
  broker.offset += POINTER_EXPIRED;
  expect(JSON.parse(await ask()).code).toBe(code);
  expect(broker.log.filter(({ warning }) => warning)).toEqual([]);

  broker.offset += POINTER_EXPIRED;
  broker.intercept = () => Promise.reject(new Error("down"));
  expect(JSON.parse(await ask()).code).toBe("store-unavailable");
});
