import { jsonSize } from "../bytes.ts";
import { type Layer, type LayerFile, pathOf } from "../catalog/catalog.ts";
import { heaviestLayers } from "../catalog/heaviest.ts";
import { formatBytes, limits } from "../limits.ts";
import { PROVISIONERS } from "../provisioners/all.ts";
import { type Problem, problemWith } from "../source-file.ts";

const MOST_NAMED = 5;

// Sizes are cached, since each registration measures its layers, and a revision's never change.
const sizes = new WeakMap<LayerFile[], number>();

/** The bytes that a layer adds to a signed reply. */
export function renderedSize(layer: Layer): number {
  const size =
    sizes.get(layer.files) ??
    PROVISIONERS.reduce((sum, it) => sum + it.sizeOf(layer), jsonSize(layer.name));
  sizes.set(layer.files, size);
  return size;
}

/**
 * Refuses layers that could give one guest more than a broker has the memory to serve. The error is
 * put on the last of them, which for an instance is its own.
 */
export function checkGuestSize(allLayers: Layer[]): Problem[] {
  const layers = heaviestLayers(allLayers, renderedSize);
  const size = layers.reduce((sum, layer) => sum + renderedSize(layer), 0);
  const last = layers.at(-1);
  if (!last || size <= limits.guestBytes) return [];
  const largest = layers
    .toSorted((a, b) => renderedSize(b) - renderedSize(a))
    .slice(0, MOST_NAMED)
    .map((layer) => `${layer.name} (${formatBytes(renderedSize(layer))})`);
  return [
    problemWith(
      last.files[0] ? pathOf(last, last.files[0]) : `${last.name}/layer.yaml`,
      `one guest could get ${formatBytes(size)} of rendered layers, past the limit of ${formatBytes(limits.guestBytes)}; the largest are ${largest.join(", ")}`,
      "narrow their match, or have the guest download large files and check their hash",
    ),
  ];
}
