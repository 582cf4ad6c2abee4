export async function runFetch(_: string[]): Promise<void> {}
