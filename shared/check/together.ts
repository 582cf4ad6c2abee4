import { distinctLayers, type Image, type Layer } from "../catalog/catalog.ts";
import { labelConditions } from "../catalog/reach.ts";
import { giveWay } from "../give-way.ts";
import type { LayerChecks } from "../provisioners/provisioner.ts";
import { remembered } from "../remembered.ts";
import { releaseOfRank } from "../selector/release.ts";
import { LABEL_PREFIX } from "../selector/selector.ts";
import type { Problem } from "../source-file.ts";
import { checkGuestSize } from "./guest-size.ts";
import { namedForRow } from "./rows.ts";

const ROWS_IN_A_BATCH = 100;
const MOST_BATCHES = 10;

/**
 * Finds what is wrong only once a catalog's layers meet. One search for conflicts stops after a
 * fixed amount of text. So the rows are searched in batches, or the first rows would use up that
 * amount.
 */
export async function checkCatalogTogether(
  checks: LayerChecks[],
  layers: Layer[],
  listed: Image[],
): Promise<Problem[]> {
  let problems = checkGuestSize(layers.map(namedForRow));
  for (const batch of batchesOf(layers)) {
    const [named, images] = [batch.map(namedForRow), listed.concat(imagesToMeetRows(batch))];
    problems = problems.concat(checks.flatMap((it) => it.checkTogether(named, images)));
    await giveWay();
  }
  return problems;
}

/** A batch has all the layers of some rows, and every layer without `each`. */
function batchesOf(layers: Layer[]): Layer[][] {
  const rowsByLabel = new Map<string, Map<string, number>>();
  const positions = layers.map(({ row }) => {
    if (!row) return 0;
    const rows = remembered(rowsByLabel, row.label, () => new Map());
    return remembered(rows, row.name, () => rows.size);
  });
  const most = positions.reduce((a, b) => Math.max(a, b), 0) + 1;
  const count = Math.min(MOST_BATCHES, Math.ceil(most / ROWS_IN_A_BATCH));
  return Array.from({ length: count }, (_, batch) =>
    layers.filter(({ row }, index) => !row || (positions[index] as number) % count === batch),
  );
}

/**
 * The check merges each row's Ignition configs with those of each image. A layer may reach no
 * listed image, so this makes up an image, with labels, for each layer that has an Ignition config.
 */
function imagesToMeetRows(layers: Layer[]): Image[] {
  const merged = layers.filter(({ files }) => files.some(({ kind }) => kind === "ignition"));
  if (!merged.some(({ row }) => row)) return [];
  const images = distinctLayers(merged).map((layer) => {
    const fields = layer.match.map(({ field, anyOf, ranges }) => [
      field,
      ranges?.[0] ? releaseOfRank(ranges[0][0]) : anyOf[0],
    ]);
    const { os = "", release, arch, variant } = Object.fromEntries(fields);
    const labels = labelConditions(layer).map((it) => [
      it.field.slice(LABEL_PREFIX.length),
      it.anyOf[0],
    ]);
    return { name: "", os, release, arch, variant, ids: [], labels: Object.fromEntries(labels) };
  });
  return [...new Map(images.map((image) => [JSON.stringify(image), image])).values()];
}
