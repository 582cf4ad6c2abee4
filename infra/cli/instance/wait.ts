import { failed, hasCode } from "../../../shared/errors.ts";
import { api, asSent } from "../api-client.ts";
import type { JsonOption } from "../options.ts";
import { printResult } from "../output.ts";
import { waiting } from "../waiting.ts";
import { failureText } from "./text.ts";

export async function wait(id: string, options: JsonOption & { timeout: number }): Promise<void> {
  const view = await api()
    .waitForReport(id, waiting(options.timeout))
    .then(asSent, (error) => {
      // A timeout is printed as a plain failure, with no error code after it.
      throw hasCode(error, "not-reported") ? failed(error.message) : error;
    });
  const { state, failures } = view.status;
  printResult(options, view, () =>
    state === "ready"
      ? [`${id} is ready`]
      : [`${id} has failed`, ...failures.map((failure) => `  ${failureText(failure)}`)],
  );
  if (state !== "ready") process.exitCode = 1;
}
