import type { Provisioner } from "../provisioner.ts";
import { checkLayerFile, isCloudInitFile } from "./check/file.ts";
import { type Owners, ownersIn, refuseOwnAccounts, warnOfOthersAccounts } from "./check/owners.ts";
import { checkScripts } from "./check/shell.ts";
import { nameStranger } from "./check/strangers.ts";
import { checkTemplateSteps } from "./check/template.ts";
import { validators } from "./check/validators.ts";
import { claimsOf, describe, describeFile } from "./describe.ts";
import { describeArchive } from "./describe-archive.ts";
import { explain } from "./explain.ts";
import { renderIdentity } from "./identity.ts";
import { isConfigTemplate } from "./merge.ts";
import { cloudInitRenderer } from "./renderer.ts";
import { sizeOf } from "./vendor-data.ts";

export const cloudInit: Provisioner = {
  ...cloudInitRenderer,
  marking: "make its first line #cloud-config, #!, #cloud-boothook or ## template: jinja",
  nameStranger,
  recognises: (_name, text) => isCloudInitFile(text),
  checkFile: checkLayerFile,
  startCheck() {
    const owners: Owners[] = [];
    return {
      checkLayer({ overridable }, files) {
        for (const { compiled, source } of overridable ? [] : files)
          if (compiled && isConfigTemplate(compiled)) checkTemplateSteps(source);
        checkScripts(files);
        const own = ownersIn(files);
        refuseOwnAccounts(own);
        owners.push(own);
      },
      checkTogether: () => warnOfOthersAccounts(owners),
    };
  },
  validators,
  sizeOf,
  renderIdentity,
  describe,
  describeDocument: (data) => describeArchive(data["vendor-data"]),
  describeFile,
  claimsOf,
  explain,
};
