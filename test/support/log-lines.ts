/** The lines that a broker has logged for its requests so far, parsed. */
export const logLinesOf = (broker) =>
  (broker.output().match(/\{"time".*\}/g) ?? []).map((line) => JSON.parse(line));
