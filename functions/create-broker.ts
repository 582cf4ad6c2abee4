import { messageOf } from "../shared/errors.ts";
import { type ObjectStore, withDeadlines } from "../shared/store/object-store.ts";
import { cacheBases } from "./broker/bases.ts";
import type { AnswerApi, LogLine, RequestFacts, Services } from "./broker/context.ts";
import { cacheDocuments } from "./broker/documents.ts";
import { LiveChannels } from "./broker/live-channels.ts";
import { cacheRevisions } from "./broker/revisions.ts";
import { type Environment, readSettings } from "./broker/settings.ts";
import { createApp } from "./routes/app.ts";
import { problemReply } from "./routes/reply.ts";

/** What a host gives to `createBroker`. */
export interface BrokerOptions {
  /** The `BOOTSEAL_` settings by name, such as `process.env`. */
  environment: Environment;
  /** Opens the store, once. It may throw a `misconfigured` error if the host lacks one. */
  openStore: () => ObjectStore | Promise<ObjectStore>;
  /** Is given one line for each request, and a warning whenever a channel is served stale. */
  log: (line: LogLine | StaleWarning) => void;
  /** Keeps work running after a reply has been sent, on a host that would otherwise stop it. */
  inBackground?: (work: Promise<unknown>) => void;
  /** Takes over the calls under `/v1/`, on a host that can run them apart from guests. */
  answerApi?: AnswerApi | undefined;
  /** The clock, in milliseconds since 1970. The default is `Date.now`. */
  now?: () => number;
}

/** Logged when a channel cannot be refreshed, and its last good revision is served. */
export interface StaleWarning {
  time: number;
  warning: "stale-channel";
  channel: string;
  cause: string;
}

/** A running broker. */
export interface Broker {
  /**
   * Answers one request. Errors become problem documents, so it does not throw. `clientAddress`
   * gives the caller's IP address, and without it the seed routes answer nobody.
   */
  fetch(
    request: Request,
    clientAddress?: RequestFacts["clientAddress"],
  ): Response | Promise<Response>;
  /** Rejects if a setting is wrong. Every request then gets a 503 that names the setting. */
  ready: Promise<Services>;
}

/** A broker as Bootseal's own hosts have it. `sendPieces` only saves a copy of some replies. */
interface HostedBroker extends Broker {
  fetch(
    request: Request,
    clientAddress?: RequestFacts["clientAddress"],
    sendPieces?: RequestFacts["sendPieces"],
  ): Response | Promise<Response>;
}

type Handler = (request: Request, facts: RequestFacts) => Response | Promise<Response>;

/**
 * Creates the whole broker, for any host that has the Web APIs. It returns at once and never
 * throws: the settings are read in the background, and requests wait for them.
 */
export function createBroker(options: BrokerOptions): HostedBroker {
  const now = options.now ?? Date.now;
  // The handler is replaced once the broker has started, so that a cached reply awaits nothing.
  let handle: Handler = (request, facts) =>
    ready.then(
      () => handle(request, facts),
      (error) => problemReply(error, facts.log),
    );
  const ready = start(options, now).then((services) => {
    handle = createHandler(services, options.answerApi);
    return services;
  });
  ready.catch(() => undefined);

  function finish(log: LogLine, response: Response): Response {
    log.status = response.status;
    log.ms = now() - log.time;
    options.log(log);
    return response;
  }

  return {
    ready,
    fetch(request, clientAddress = () => undefined, sendPieces) {
      const log = startLogLine(request, now());
      const response = handle(request, { log, clientAddress, sendPieces });
      return response instanceof Promise
        ? response.then((it) => finish(log, it))
        : finish(log, response);
    },
  };
}

async function start(options: BrokerOptions, now: () => number): Promise<Services> {
  const settings = await readSettings(options.environment);
  const store = withDeadlines(await options.openStore());
  const { inBackground = () => undefined } = options;
  const openRevision = cacheRevisions(store, now, inBackground);
  const channels = new LiveChannels({
    store,
    openRevision,
    now,
    inBackground,
    onStale: (channel, error) =>
      options.log({
        time: now(),
        warning: "stale-channel",
        channel,
        cause: messageOf((error as Error).cause ?? error),
      }),
  });
  return {
    settings,
    store,
    channels,
    openRevision,
    openBase: cacheBases(store),
    renderDocument: cacheDocuments(),
    now,
  };
}

function createHandler(services: Services, answerApi: AnswerApi | undefined): Handler {
  const { fetch } = createApp(services);
  if (!answerApi) return fetch;
  return (request, facts) =>
    request.url.startsWith("/v1/", request.url.indexOf("/", "https://".length))
      ? answerApi(request, facts, services).catch((error) => problemReply(error, facts.log))
      : fetch(request, facts);
}

function startLogLine({ method }: Request, time: number): LogLine {
  return {
    time,
    id: crypto.randomUUID(),
    method,
    route: "none",
    selector: undefined,
    instance: undefined,
    revision: undefined,
    report: undefined,
    caller: undefined,
    status: 0,
    outcome: "ok",
    cause: undefined,
    ms: 0,
  };
}
