/**
 * The method and path of each operation, by its `operationId`. The broker, the OpenAPI and the
 * client all read this table. It imports nothing, so that the client loads none of the broker.
 */
export const ENDPOINTS = {
  createRevision: ["POST", "/v1/revisions"],
  listRevisions: ["GET", "/v1/revisions"],
  getRevision: ["GET", "/v1/revisions/{revision}"],
  getRevisionHealth: ["GET", "/v1/revisions/{revision}/health"],
  prune: ["POST", "/v1/prune"],
  listChannels: ["GET", "/v1/channels"],
  getChannel: ["GET", "/v1/channels/{channel}"],
  publish: ["PUT", "/v1/channels/{channel}"],
  promote: ["POST", "/v1/channels/{channel}/promote"],
  rollback: ["POST", "/v1/channels/{channel}/rollback"],
  deleteChannel: ["DELETE", "/v1/channels/{channel}"],
  listInstances: ["GET", "/v1/instances"],
  getInstance: ["GET", "/v1/instances/{id}"],
  putInstance: ["PUT", "/v1/instances/{id}"],
  updateInstance: ["PATCH", "/v1/instances/{id}"],
  deleteInstance: ["DELETE", "/v1/instances/{id}"],
  rebuildInstance: ["POST", "/v1/instances/{id}/rebuild"],
  replaceInstance: ["POST", "/v1/instances/{id}/replace"],
  replaceInstanceToken: ["POST", "/v1/instances/{id}/token"],
  getInstanceSeed: ["GET", "/v1/instances/{id}/seed"],
  listObjects: ["GET", "/v1/objects/{kind}"],
  exportObject: ["GET", "/v1/objects/{kind}/{name}"],
  importObject: ["PUT", "/v1/objects/{kind}/{name}"],
} as const;

export type OperationId = keyof typeof ENDPOINTS;
