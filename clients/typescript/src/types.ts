import type { components } from "./schema.js";

type Schemas = components["schemas"];

export type SearchRequest = Schemas["SearchRequest"];
export type AskRequest = Schemas["AskRequest"];
export type Filter = Schemas["Filter"];
export type Aggregation = Schemas["Aggregation"];
export type ErrorDetail = Schemas["ErrorDetail"];
export type Row = Record<string, unknown>;

export type Result<Data = Row[]> = Omit<Schemas["SearchResponse"], "data"> & {
  data: Data;
  /** It is less than was asked for: the limit was lowered, or it is a fallback. `notes` says which. */
  degraded: boolean;
  /** It is not the database's own current answer, but this client's or the server's fallback. */
  fallback: boolean;
  /** The requests that it took. */
  attempts: number;
};

/** The server's refusal, or `unreachable`, `circuit_open` or `outcome_unknown` from the client itself. */
export class MCPError extends Error {
  override readonly name = "MCPError";
  readonly code: string;
  readonly hint: string;

  constructor(
    readonly detail: ErrorDetail,
    /** The HTTP status, if there was an answer. */
    readonly status?: number,
    options?: { cause?: unknown },
  ) {
    super(detail.message, options);
    this.code = detail.code;
    this.hint = detail.hint;
  }
}
