import type { InstanceView } from "../../../shared/instances/view.ts";
import { apiPath, callApi } from "../api-client.ts";
import type { JsonOption } from "../options.ts";
import { printResult } from "../output.ts";
import { NotYet, poll } from "../poll.ts";
import { failureText } from "./text.ts";

export async function wait(id: string, options: JsonOption & { timeout: number }): Promise<void> {
  const view = await poll(options.timeout, async (call) => {
    const found = await callApi<InstanceView>(apiPath`/v1/instances/${id}`, call);
    if (found.status.state !== "pending") return found;
    throw new NotYet("failed", `${id} has not reported yet`);
  });
  const { state, failures } = view.status;
  printResult(options, view, () =>
    state === "ready"
      ? [`${id} is ready`]
      : [`${id} has failed`, ...failures.map((failure) => `  ${failureText(failure)}`)],
  );
  if (state !== "ready") process.exitCode = 1;
}
