/** The compiled agent frees a chunk as soon as nothing refers to it, so there is nothing to do. */
export function spend(_chunk: Uint8Array): void {}
