// The compiled agent has no V8, and frees a chunk as soon as nothing refers to it.

export function spend(_chunk: Uint8Array): void {}

export function stopBackgroundCompilers(): void {}
