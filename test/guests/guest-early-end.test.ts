import { describe, expect, test } from "vitest";
import { cloudConfig } from "../support/catalog.ts";
import { brokerForFile, proxyForFile } from "../support/file-broker.ts";
import { moveAgentAside } from "../support/guest-image.ts";
import { EARLY_ENDS, honest } from "../support/guest-proxy.ts";
import { RELEASES } from "./support/cloud-init.ts";
import { createVerifyingJail } from "./support/verifying-jail.ts";

const LAUNCHER = "/usr/bin/bootseal-guest";
const USER_DATA = cloudConfig("runcmd: [echo tenant >>/var/tmp/ran]");
const MODES = { datasource: ["--token-file", "/token"], beside: [] };

const broker = await brokerForFile({
  "10-base/layer.yaml": "",
  "10-base/run.yaml": cloudConfig("runcmd: [echo platform >>/var/tmp/ran]"),
});
const { token } = await broker.register("web", { delivery: "token", userData: btoa(USER_DATA) });
const proxy = await proxyForFile(broker);

function createVm(release, mode, deadline = "60") {
  const files = {
    "/token": token,
    "/usr/lib/bootseal/os-release": "ID=debian\n",
    "/var/lib/cloud/seed/nocloud/meta-data": "instance-id: web\n",
    "/var/lib/cloud/seed/nocloud/user-data": USER_DATA,
  };
  return createVerifyingJail({ release, files }, proxy, [
    "--mode",
    mode,
    "--deadline",
    deadline,
    ...MODES[mode],
  ]);
}

describe.each([
  ["network", "datasource"],
  ["beside web", "beside"],
  ["ignition", "datasource"],
])("boot %s fails and prints no result", (stage, mode) => {
  // The agent retries some of these replies until its deadline, so this guest's is short.
  const hasty = createVm("bookworm", mode, "1");
  // This guest must still be waiting when it is struck, however slow the machine is.
  const patient = createVm("bookworm", mode);

  test.each(EARLY_ENDS)("on %s", async (_, behave, code, reason) => {
    proxy.behave = behave;
    const result = await (await hasty).run([LAUNCHER, "boot", ...stage.split(" ")]);
    expect(result).toMatchObject({ code, stdout: "", stderr: expect.stringContaining(reason) });
  });

  test.each([
    ["SIGTERM", "kill -TERM $!"],
    ["SIGKILL", "kill -KILL $!"],
    ["a lack of memory", "prlimit --pid=$! --data=1 --core=0"],
  ])("on %s", async (_, blow) => {
    const jail = await patient;
    await jail.run(["sh", "-c", "rm -f /tmp/asked /tmp/struck; mkfifo /tmp/asked /tmp/struck"]);
    proxy.behave = async (request) => {
      await jail.run(["sh", "-c", "echo >/tmp/asked; read _ </tmp/struck"]);
      return (await honest(request)).padEnd(32 << 20);
    };
    const script = `${LAUNCHER} boot ${stage} & read _ </tmp/asked; ${blow}; echo >/tmp/struck; wait $!`;
    const { code, stdout } = await jail.run(["sh", "-c", script]);
    expect([code === 0, stdout]).toEqual([false, ""]);
  });
});

describe.each(RELEASES)("%s's cloud-init", (release) => {
  test.each(Object.keys(MODES))(
    "in %s mode applies nothing until the agent gives a whole result",
    async (mode) => {
      const jail = await createVm(release, mode);
      const real = `${await moveAgentAside(jail.root)} "$@"`;
      for (const [script, reason] of [
        ["exit 0", "printed no whole result"],
        ["echo null", "printed no whole result"],
        ["echo {}", "printed no whole result"],
        [`${real} | head -c -2; rm -r /var/lib/bootseal`, "printed no whole result"],
        [`${real}; rm -r /var/lib/bootseal; kill -KILL $$`, "ended with status -9"],
      ]) {
        await jail.write(LAUNCHER, `#!/bin/sh\n${script}\n`, 0o755);
        const boot = await jail.boot();
        expect(boot.warnings.join(), script).toContain(reason);
        expect(boot.errors, script).not.toEqual([]);
        expect(boot.log + boot.output).not.toContain(btoa(USER_DATA));
        expect(await jail.exists("/var/tmp/ran"), script).toBe(false);
      }
      await jail.write(LAUNCHER, `#!/bin/sh\nexec ${real}\n`, 0o755);
      expect(await jail.boot()).toMatchObject({ instanceId: "web", errors: [] });
      expect((await jail.read("/var/tmp/ran")).split("\n").sort()).toEqual([
        "",
        "platform",
        "tenant",
      ]);
    },
  );
});
