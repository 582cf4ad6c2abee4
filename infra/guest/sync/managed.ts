import * as z from "zod/mini";
import { defaultUser } from "../../../shared/provisioners/ignition/identity.ts";
import { canonical } from "../../../shared/selector/aliases.ts";
import type { Reply } from "../reply.ts";

export const MANAGED_FILE = "managed.json";

const accountSchema = z.object({
  name: z.string(),
  /** Unless empty, these take the place of each key's own options, as cloud-init does for root. */
  options: z.string(),
  /** The record's keys as the first boot installed them, until a sync has marked their lines. */
  firstKeys: z.array(z.string()),
  /** The keys that the first boot was also asked to install by others, for just as long. */
  ownKeys: z.array(z.string()),
});

export const managedSchema = z.object({
  instance: z.string(),
  /** The accounts that the record's keys open. */
  accounts: z.array(accountSchema),
  /** The one account whose password the record may set. */
  passwordUser: z.nullish(z.string()),
  /** The record's hash when it was last acted on. */
  passwordHash: z.nullish(z.string()),
});

export type ManagedAccount = z.infer<typeof accountSchema>;
/** What `sync` looks after. The first boot writes this; under cloud-init, its glue's sync.py does. */
export type Managed = z.infer<typeof managedSchema>;

export function managedUnderIgnition({ claims }: Reply): Managed | undefined {
  const { sub, access } = claims;
  if (sub === undefined || access === undefined) return undefined;
  const name = access.admin?.name ?? defaultUser(canonical("os", claims.selector.os ?? ""));
  return {
    instance: sub,
    accounts: [{ name, options: "", firstKeys: access.sshKeys, ownKeys: [] }],
    passwordUser: name,
    passwordHash: access.admin?.passwordHash,
  };
}
