import { expect, test } from "vitest";
import { check } from "../support/check.ts";
import { generateConfigs, SECTIONS } from "../support/ignition-configs.ts";
import { validateIgnition } from "./support/ignition.ts";

// Debian's Ignition reads specs up to 3.3. IGNITION_VALIDATE names a build of 2.26 or later, to
// cover the rest.
const NEWEST_SPEC = process.env.IGNITION_VALIDATE ? 6 : 3;
const COUNT = 300;

// What Bootseal refuses though ignition-validate does not. docs/check.md gives the
// reasons.
const OWN_RULES = [
  /^a layer may not use (?:merge|replace)/,
  /^this remote source has no hash/,
  /^an entry of \w+ has no (?:name|target|source)$/,
  /^(?:name|target|source) is empty$/,
  /^an entry of \w+ has the wrong type/,
  /^this URL has no valid host/,
  /^a custom Clevis pin needs both/,
  /of this unit is longer than/,
  /^both storage and systemd.units write/,
  /^this disk both removes a partition/,
];

test.each(Object.keys(SECTIONS))(
  "the check agrees with ignition-validate on generated %s",
  async (section) => {
    const disagreements = [];
    const totals = { accepted: 0, refused: 0 };
    for (const config of new Set(
      await generateConfigs(section, { count: COUNT, newestSpec: NEWEST_SPEC }),
    )) {
      const { code, stdout, stderr } = await validateIgnition(config);
      const said = stdout + stderr;
      const { problems } = await check({ "a/layer.yaml": "private: true", "a/a.ign": config });
      const errors = problems
        .filter(({ severity }) => severity === "error")
        .map(({ message }) => message);
      const mustRefuse = code !== 0 || /unused key/i.test(said);
      const agrees = mustRefuse
        ? errors.length > 0
        : errors.every((error) => OWN_RULES.some((rule) => rule.test(error)));
      if (!agrees) disagreements.push({ config, said, errors });
      totals[errors.length > 0 ? "refused" : "accepted"]++;
    }
    expect(disagreements.slice(0, 5)).toEqual([]);
    expect(Math.min(totals.accepted, totals.refused)).toBeGreaterThan(0);
  },
);
