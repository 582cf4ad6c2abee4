import { describe } from "vitest";
import { silent } from "../support/guest-proxy.ts";
import { datasourceStory } from "./support/datasource-story.ts";

describe("Bootseal as the datasource of Debian 13", () =>
  datasourceStory("trixie", { outage: silent, clone: true }));
