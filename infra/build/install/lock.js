import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { setTimeout } from "node:timers/promises";

/**
 * Does some work while no other process holds the lock, since two installs in one folder spoil each
 * other. Node 20 has no file locks, so the lock is a file that holds its owner's process id.
 */
export async function whileLocked(path, work) {
  await mkdir(dirname(path), { recursive: true });
  for (let hasSaid = false; !(await take(path)); await setTimeout(250)) {
    // The file may have just gone, or may not have been filled in yet.
    const owner = Number(await readFile(path, "utf8").catch(() => ""));
    if (owner && !isAnotherProcess(owner)) {
      await rm(path, { force: true });
    } else if (!hasSaid) {
      console.error(`Waiting for another command's install. If there is none, remove ${path}.`);
      hasSaid = true;
    }
  }
  try {
    work();
  } finally {
    await rm(path, { force: true });
  }
}

async function take(path) {
  try {
    await writeFile(path, String(process.pid), { flag: "wx" });
    return true;
  } catch (error) {
    if (error.code === "EEXIST") return false;
    throw error;
  }
}

/** In a container that has restarted, the dead owner's id may now be this process's own. */
function isAnotherProcess(pid) {
  try {
    return pid !== process.pid && process.kill(pid, 0);
  } catch (error) {
    return error.code === "EPERM";
  }
}
