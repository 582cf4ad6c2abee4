// biome-ignore-all lint/suspicious/noTemplateCurlyInString: this is the syntax of a placeholder.
import { cloudConfig, ignition } from "./catalog.ts";

const IMAGES = [
  ...["22.04", "24.04", "26.04"].map((release) => ({ os: "ubuntu", release })),
  ...["12", "13"].map((release) => ({ os: "debian", release })),
  ...["9.6", "10.0"].flatMap((release) => ["almalinux", "rocky"].map((os) => ({ os, release }))),
  { os: "flatcar", release: "4459.2.0" },
  ...["42", "43"].map((release) => ({ os: "fedora", variant: "coreos", release })),
];

/** A provider with 12 images, whose every region has its own time server and package mirror. */
export function provider(regionCount) {
  const regions = Array.from({ length: regionCount }, (_, index) => `site-${index}`);
  const each = (name, match, file, text) => ({
    [`${name}/layer.yaml`]: `each: region\nmatch: ${match}\n`,
    [`${name}/${file}`]: text,
  });
  const apt = (path) =>
    cloudConfig(
      `apt:\n  primary:\n    - arches: [default]\n      uri: http://\${{ mirror }}/${path}`,
    );
  const source = "data:,server%20${{ time }}%20iburst%0A";
  const rows = regions.map(
    (it) => `  ${it}: { mirror: mirror.${it}.example.com, time: time.${it}.example.com }\n`,
  );
  const files = {
    "images.yaml": JSON.stringify(IMAGES.map((it) => ({ name: `${it.os}-${it.release}`, ...it }))),
    "values.yaml": `region:\n${rows.join("")}`,
    ...each(
      "10-time",
      "{ os: [ubuntu, debian, almalinux, rocky] }",
      "ntp.yaml",
      cloudConfig('ntp: { servers: ["${{ time }}"] }'),
    ),
    ...each(
      "10-time-ignition",
      "{ os: [flatcar, fedora] }",
      "time.ign",
      ignition({ storage: { files: [{ path: "/etc/time.conf", contents: { source } }] } }),
    ),
    ...each("20-mirror-debian", "{ os: debian }", "apt.yaml", apt("debian")),
    ...each(
      "20-mirror-rhel",
      "{ os: [almalinux, rocky] }",
      "repos.yaml",
      cloudConfig("yum_repos:\n  platform:\n    baseurl: http://${{ mirror }}/$releasever/"),
    ),
    ...each("20-mirror-ubuntu", "{ os: ubuntu }", "apt.yaml", apt("ubuntu")),
  };
  return { files, regions, images: IMAGES };
}
