import type { Access } from "../signing/claims.ts";
import type { Instance } from "./instance.ts";

export function accessOf({ record: { sshKeys, admin } }: Instance): Access {
  return {
    sshKeys: [...new Set(sshKeys)],
    admin: admin && { name: admin.name, passwordHash: admin.passwordHash },
  };
}
