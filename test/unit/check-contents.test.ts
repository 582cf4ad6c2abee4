import { expect, test } from "vitest";
import { checkNetworkConfig } from "../../shared/provisioners/cloud-init/check/network-config.ts";
import { cloudConfig, ignition } from "../support/catalog.ts";
import { compile } from "../support/check.ts";
import { problemsOf } from "../support/problems.ts";

const BUTANE = "# A comment.\nvariant: fcos\nversion: 1.5.0\n";

test.each([
  ["a.bu", "storage: {}", /a Butane config; .*butane --strict/],
  ["a.yaml", BUTANE, /a Butane config; .*butane --strict/],
  ["a.ign", BUTANE, /a Butane config, .*butane --strict/],
  ["a.json", ignition({}), /an Ignition config .*name it \*\.ign/],
  ["a.PS1", "Get-Date", /PowerShell.*move it out/],
  ["a", "\n#ps1_sysnative\nGet-Date", /PowerShell/],
  ["a", "<powershell>Get-Date</powershell>", /PowerShell/],
  ["a", "#include\nhttps://example.com/a", /URLs to include/],
  ["a", "Content-Type: multipart/mixed", /MIME .*init --from/],
])("%s is refused as what it is: %j", async (name, content, expected) => {
  expect(await problemsOf(name, content)).toEqual([expect.stringMatching(expected)]);
});

test.each([
  ["a.ps1", "#!/usr/bin/env pwsh\nGet-Date"],
  ["a", cloudConfig("apt_preserve_sources_list: true\napt_mirror: http://example.com")],
  ["a", cloudConfig("manual_cache_clean: true\nunverified_modules: [ntp]")],
  ["a", cloudConfig("users: [{ name: a, snapuser: a@example.com, known: true }]")],
])("what cloud-init reads passes: %s %j", async (name, content) => {
  expect(await problemsOf(name, content)).toEqual([]);
});

test.each([
  ["apt_proxy: a\napt: {}", /^warning 2: .*ignores apt_proxy .*move the setting under apt/],
  [
    "network: { config: disabled }",
    /^warning 2: .*before it reads vendor-data; set it in the image/,
  ],
])("a key that cloud-init would not act on says where it belongs: %j", async (text, expected) => {
  expect(await problemsOf("a", cloudConfig(text))).toEqual([expect.stringMatching(expected)]);
});

test("!!binary is served without the characters that Python skips", async () => {
  const withBinary = (text) =>
    compile({ "a/layer.yaml": "", "a/a": cloudConfig(`final_message: !!binary "${text}"`) });
  expect(await withBinary("QU.JD ...QQ=.==")).toEqual(await withBinary("QUJDQQ=="));
  for (const broken of ["QQ.", "Q===", "QUJDé"])
    await expect(withBinary(broken)).rejects.toThrow("correct the base64");
});

test("a network-config's version must be a number, however it is spelt", () => {
  const fixes = (version) => checkNetworkConfig(`version: ${version}`).problems.map((it) => it.fix);
  expect(["2", "2.0", "+1", '"2"', "3"].map(fixes)).toEqual([
    [],
    [],
    [],
    ["write version: 2, without quotes"],
    ["start it with version: 1 or version: 2"],
  ]);
});
