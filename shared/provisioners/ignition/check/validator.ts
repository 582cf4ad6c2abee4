import { offsetOfLine } from "../../lines.ts";
import type { Validator } from "../../provisioner.ts";
import { ignitionRenderer } from "../renderer.ts";

// The program's last line either repeats that the config is not valid, which is skipped, or gives a
// reason with no line number.
const FAULT = /^(error|warning|couldn't parse config)(?: at|:) (?!config is not valid)(.+)/;

export const validator: Validator = {
  name: "ignition-validate",
  commands: [["ignition-validate"]],
  subjectsOf: ({ files }) =>
    files.filter(ignitionRenderer.owns).map(({ name, content }) => ({
      text: content,
      read(output) {
        const [, level, fault] = FAULT.exec(output) ?? [];
        if (!fault) return undefined;
        // The installed program may be older than the images' Ignition.
        const isWarning = level === "warning" || fault.includes("unsupported config version");
        return {
          name,
          offsetIn: (source) => offsetOfLine(source, Number(/\bline (\d+)/.exec(output)?.[1] ?? 1)),
          severity: isWarning ? "warning" : "error",
          message: fault,
          fix: "see Ignition's reference for this field",
        };
      },
    })),
};
