import { marked } from "../catalog.ts";
import { inProcessBroker } from "../in-process.ts";
import { createAmd } from "./amd.ts";
import { attest, entriesFor, register } from "./machines.ts";

/** The CA that these brokers trust. */
export const amd = createAmd();

/** Makes a broker at which the machine is registered. `fields` adds to the machine's issuer. */
export async function brokerFor(machine, fields = {}) {
  const entries = entriesFor(amd).map((it) =>
    it.preset === machine.preset ? { ...it, ...fields } : it,
  );
  const broker = await inProcessBroker({
    settings: { BOOTSEAL_ATTESTATION: JSON.stringify(entries) },
  });
  await broker.publish(marked("first"));
  await register(broker, machine);
  return broker;
}

/** Attests, and says "accepted" or why not. `fields` replaces some of the evidence. */
export async function outcome(
  machine,
  { issuer = {}, fields = (_evidence, _nonce) => ({}), ...options } = {},
) {
  const evidence = (nonce) => {
    const honest = machine.evidence(nonce, options);
    return { ...honest, ...fields(honest, nonce) };
  };
  return attest(await brokerFor(machine, issuer), { ...machine, evidence }).then(
    () => "accepted",
    ({ message }) => message,
  );
}
