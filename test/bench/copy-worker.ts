import { createR2Store } from "../../functions/hosts/cloudflare/r2-store.ts";
import { copyInstance } from "./copy-instance.ts";

export default {
  async fetch(request, { BOOTSEAL_BUCKET }) {
    return Response.json(
      await copyInstance(createR2Store(BOOTSEAL_BUCKET), ...(await request.json())),
    );
  },
};
