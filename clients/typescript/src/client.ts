import { Breaker, type BreakerOptions } from "./breaker.js";
import { type AskRequest, MCPError, type Result, type Row, type SearchRequest } from "./types.js";

/** Rows, or any parts of a result. */
export type FallbackAnswer = Row[] | Partial<Result<unknown>>;

export interface ClientOptions {
  /** The server's root, such as `http://127.0.0.1:8000`. */
  baseUrl: string;
  token?: string | (() => string | Promise<string>);
  circuitBreaker?: BreakerOptions;
  /** The answer to a read while the server is failing. A refusal of the request itself is always thrown. */
  fallback?: FallbackAnswer | ((request: SearchRequest, error: MCPError) => FallbackAnswer | Promise<FallbackAnswer>);
  /** Default: 2. */
  maxRetries?: number;
  /** The wait before the first retry; it doubles for each further one. Default: 200. */
  backoffMs?: number;
  fetch?: typeof fetch;
}

const READS = ["query", "refine", "explain", "suggest", "visualize"];
const USUAL_LIMIT = 50;
const USUAL_TIMEOUT_MS = 2_000;
const RETRY_TIMEOUT_MS = 1_000;
const DEGRADED_LIMIT = 10;
const LONGEST_WAIT_MS = 5_000;
const GRACE_MS = 10_000; // beyond the statement's own time: for the queue, a chart and the network
const SLOW_CALL_MS = 300_000;
const MOST_SESSIONS = 1_000;

export class MCPClient {
  readonly #options: ClientOptions;
  readonly #root: string;
  readonly #breaker: Breaker;
  /** A session keeps its last limit, so after a degraded answer its next refinement restores the one asked for. */
  readonly #limitsToRestore = new Map<string, number>();

  constructor(options: ClientOptions) {
    this.#options = options;
    this.#root = options.baseUrl.replace(/\/+$/, "").replace(/\/mcp(\/v1)?$/, "");
    this.#breaker = new Breaker(options.circuitBreaker);
  }

  /** Any action; by default, a query. */
  async search<Data = Row[]>(request: SearchRequest): Promise<Result<Data>> {
    if (!READS.includes((request.action || "query").toLowerCase())) return this.#write("search", request);
    const wait = this.#breaker.admit();
    if (wait) {
      const detail = { code: "circuit_open", message: "Recent reads have failed.", hint: "Try again later." };
      return this.#fallBack(request, new MCPError({ ...detail, retry_after: wait / 1000 }), 0);
    }
    const restored = request.action === "refine" && this.#limitsToRestore.get(request.session_id ?? "");
    return this.#read(restored ? { limit: restored, ...request } : request);
  }

  /** Changes a session's last intent, such as by `"group_by: product_line"` or `{drop: ["region"]}`. */
  refine<Data = Row[]>(session: string | SearchRequest, change: string | SearchRequest = {}): Promise<Result<Data>> {
    const parts = typeof change === "string" ? { new_intent: change } : change;
    return this.search({ ...about(session), ...parts, action: "refine" });
  }

  /** The statement and its plan, for an intent or a session's last one. */
  explain(intent: string | SearchRequest): Promise<Result<Row>> {
    return this.search({ ...about(intent), action: "explain" });
  }

  /** A target's fields, values and likely next intents; with no target, the targets. */
  suggest<Data = Row>(target: string | SearchRequest = {}): Promise<Result<Data>> {
    return this.search({ ...(typeof target === "string" ? { target } : target), action: "suggest" });
  }

  /** A chart of an intent or a session's last one, in `chart_html`, `chart_png` and `vega_lite`. */
  visualize(intent: string | SearchRequest, hint?: SearchRequest["visualization_hint"]): Promise<Result<Row>> {
    return this.search({ ...about(intent), ...(hint && { visualization_hint: hint }), action: "visualize" });
  }

  rollback(transaction: string | SearchRequest): Promise<Result<unknown>> {
    const parts = typeof transaction === "string" ? { transaction_id: transaction } : transaction;
    return this.search({ ...parts, action: "rollback" });
  }

  /** A question in plain language. It is sent once. */
  ask(question: string | AskRequest): Promise<Result> {
    return this.#post("ask", typeof question === "string" ? { question } : question, SLOW_CALL_MS);
  }

  /** Any tool. It could write, so it is sent once. */
  callTool<Data = Row[]>(name: string, parameters: object = {}): Promise<Result<Data>> {
    return this.#write(`tools/${encodeURIComponent(name)}`, parameters);
  }

  async #read<Data>(request: SearchRequest): Promise<Result<Data>> {
    const { maxRetries = 2, backoffMs = 200 } = this.#options;
    for (let retries = 0; ; retries++) {
      const sent = eased(request, retries);
      try {
        const result = await this.#post<Data>("search", sent, (sent.timeout_ms ?? USUAL_TIMEOUT_MS) + GRACE_MS);
        this.#breaker.record(false);
        return this.#settled({ ...result, attempts: retries + 1 }, request.limit, sent.limit);
      } catch (error) {
        if (!(error instanceof MCPError)) throw error;
        const isOutage = error.status === undefined || (error.status >= 500 && error.status !== 501);
        if (!isOutage && error.status !== 429) {
          this.#breaker.record(false);
          throw error;
        }
        const backoff = Math.min(backoffMs * 2 ** retries * (1 + Math.random() / 2), LONGEST_WAIT_MS);
        const wait = Math.max(backoff, (error.detail.retry_after ?? 0) * 1000);
        if (retries >= maxRetries || wait > LONGEST_WAIT_MS) {
          if (isOutage) this.#breaker.record(true);
          return this.#fallBack(request, error, retries + 1);
        }
        await new Promise((resolve) => setTimeout(resolve, wait));
      }
    }
  }

  #settled<Data>(result: Result<Data>, asked: number | undefined, sent: number | undefined): Result<Data> {
    const session = result.session_id ?? "";
    if (result.metadata.intent) this.#limitsToRestore.delete(session);
    if (sent === asked) return result;
    if (this.#limitsToRestore.size >= MOST_SESSIONS) this.#limitsToRestore.clear();
    this.#limitsToRestore.set(session, asked ?? USUAL_LIMIT);
    const note = { code: "degraded", message: `After failures, at most ${sent} rows were asked for.` };
    return { ...result, degraded: true, notes: [...result.notes, note] };
  }

  async #fallBack<Data>(request: SearchRequest, error: MCPError, attempts: number): Promise<Result<Data>> {
    const { fallback } = this.#options;
    if (fallback === undefined) throw error;
    const given = (typeof fallback === "function" ? await fallback(request, error) : fallback) ?? [];
    const parts = Array.isArray(given) ? { data: given } : given;
    const count = Array.isArray(parts.data) ? parts.data.length : 0;
    const note = { code: "fallback", message: `This is the client's fallback (${error.code}).` };
    return {
      success: true,
      status: "success",
      session_id: request.session_id ?? null,
      columns: [],
      row_count: count,
      truncated: false,
      execution_time_ms: 0,
      metadata: {},
      meta: { exec_time_ms: 0, row_count: count },
      ...parts,
      data: (parts.data ?? []) as Data,
      notes: [...(parts.notes ?? []), note],
      degraded: true,
      fallback: true,
      attempts,
    };
  }

  async #write<Data>(path: string, body: object): Promise<Result<Data>> {
    try {
      return await this.#post(path, body, SLOW_CALL_MS);
    } catch (error) {
      if (!(error instanceof MCPError && error.code === "unreachable")) throw error;
      const hint = "It was not sent again. Check whether it took effect before you repeat it.";
      throw new MCPError({ code: "outcome_unknown", message: error.message, hint }, error.status, { cause: error });
    }
  }

  async #post<Data>(path: string, body: object, timeoutMs: number): Promise<Result<Data>> {
    const { token, fetch: send = fetch } = this.#options;
    const bearer = typeof token === "function" ? await token() : token;
    const headers = { "content-type": "application/json", ...(bearer && { authorization: `Bearer ${bearer}` }) };
    const request = { method: "POST", headers, body: JSON.stringify(body), signal: AbortSignal.timeout(timeoutMs) };
    let response: Response | undefined;
    let answer;
    try {
      response = await send(`${this.#root}/mcp/v1/${path}`, request);
      answer = await response.json();
    } catch (cause) {
      throw unreachable(response, cause);
    }
    if (answer?.error?.code) throw new MCPError(answer.error, response.status);
    if (!response.ok || !answer?.success) throw unreachable(response);
    const isFallback = Boolean(answer.metadata?.fallback);
    return { notes: [], metadata: {}, ...answer, degraded: isFallback, fallback: isFallback, attempts: 1 };
  }
}

function about(intent: string | SearchRequest): SearchRequest {
  return typeof intent === "string" ? { session_id: intent } : intent;
}

/** Each retry asks less of a server that may be overloaded. */
function eased(request: SearchRequest, retries: number): SearchRequest {
  if (!retries) return request;
  const quicker = { ...request, timeout_ms: Math.min(request.timeout_ms ?? RETRY_TIMEOUT_MS, RETRY_TIMEOUT_MS) };
  const hasRows = request.action !== "explain" && request.action !== "suggest";
  return retries > 1 && hasRows ? { ...quicker, limit: Math.min(request.limit ?? DEGRADED_LIMIT, DEGRADED_LIMIT) } : quicker;
}

/** For no answer, one that was cut off, or a proxy's own. */
function unreachable(response?: Response, cause?: unknown): MCPError {
  const status = response?.ok ? undefined : response?.status;
  const message = status ? `The answer, with status ${status}, is not sqlward's.` : "The server did not answer.";
  const retry_after = Number(response?.headers.get("retry-after")) || undefined;
  return new MCPError({ code: "unreachable", message, hint: "Check baseUrl and the server.", retry_after }, status, { cause });
}
