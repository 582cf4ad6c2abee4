export async function runAzure(_args: string[]): Promise<void> {}
