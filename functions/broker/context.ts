import type { Context } from "hono";
import type { Pieces } from "../../shared/pieces.ts";
import type { Query } from "../../shared/selector/selector.ts";
import type { ObjectStore } from "../../shared/store/object-store.ts";
import type { RenderDocument } from "./documents.ts";
import type { LiveChannels } from "./live-channels.ts";
import type { OpenRevision } from "./revisions.ts";
import type { Settings } from "./settings.ts";

/** The broker's services, which every route is given. */
export interface Services {
  settings: Settings;
  store: ObjectStore;
  channels: LiveChannels;
  openRevision: OpenRevision;
  /** Returns the JSON of a rendering that instances share. */
  openBase: (name: string) => Promise<string>;
  renderDocument: RenderDocument;
  /** Milliseconds since 1970. */
  now: () => number;
}

/** The one line that each request logs. It never holds a URL, since a path may hold a token. */
export interface LogLine {
  /** When the request arrived, in milliseconds since 1970. */
  time: number;
  /** A problem document repeats this as its `requestId`. */
  id: string;
  /** The HTTP method. */
  method: string;
  /** The route's pattern, such as `/seed/{token}/meta-data`, or `none`. */
  route: string;
  /** The selector of a request for an image's data. */
  selector: Query | undefined;
  /** The id of the instance that the request was about. */
  instance: string | undefined;
  /** The revision that was served or changed. */
  revision: string | undefined;
  /** The state in a guest's report, unless that was a repeat. */
  report: "ready" | "failed" | undefined;
  /** The name of the API token. */
  caller: string | undefined;
  /** The HTTP status of the reply. */
  status: number;
  /** `ok`, an error's code, or `unknown-image` for a reply to Nova that has no OS's layers. */
  outcome: string;
  /** Why the request failed, in more detail than the caller is told. */
  cause: string | undefined;
  /** How long the reply took, in milliseconds. */
  ms: number;
}

/** What the host knows of one request. */
export interface RequestFacts {
  log: LogLine;
  /** The address that the platform or a trusted proxy vouches for. It may throw to refuse. */
  clientAddress: () => string | undefined;
  sendPieces?: SendPieces | undefined;
}

/** Answers 200 with a body that is in pieces, on a host that can send them without joining them. */
export type SendPieces = (body: Pieces, headers: Record<string, string>) => Response;

/** Answers a call of the management API somewhere else, and fills in its log line. */
export type AnswerApi = (
  request: Request,
  facts: RequestFacts,
  services: Services,
) => Promise<Response>;

export interface RouteEnv {
  Bindings: RequestFacts;
}

export type RouteContext = Context<RouteEnv>;
