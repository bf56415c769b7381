// Run by tests/clients/test_typescript.py, which starts the server and installs the packed client beside this file.
import assert from "node:assert/strict";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { type ClientOptions, MCPClient, type SearchRequest } from "sqlward-client";

const baseUrl = process.env.SQLWARD_URL!;
const client = new MCPClient({ baseUrl, token: "clerk" });
const TOTAL: SearchRequest = {
  target: "sales",
  filters: [{ field: "sold", op: "=", value: "2024-03" }],
  aggregations: [{ func: "sum", field: "amount" }],
  timeout_ms: 10_000,
};

// @ts-expect-error: the generated types know the functions
const _mistyped: SearchRequest = { aggregations: [{ func: "median" }] };

/** A client behind a proxy that passes each request to the real server, and loses the next `failures` answers. */
async function unsteady(context: TestContext, failures: number, options: Partial<ClientOptions> = {}) {
  const state = { failures, seen: [] as SearchRequest[] };
  const proxy = createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    state.seen.push(JSON.parse(body));
    const answer = await fetch(baseUrl + request.url, { method: "POST", body, headers: { authorization: "Bearer clerk" } });
    const text = await answer.text();
    if (state.failures-- <= 0) response.writeHead(answer.status).end(text);
    else if (state.seen.length % 2) response.destroy();
    else response.writeHead(502).end("<h1>Bad gateway</h1>");
  });
  await new Promise<void>((resolve) => proxy.listen(0, "127.0.0.1", resolve));
  context.after(() => proxy.close().closeAllConnections());
  const { port } = proxy.address() as AddressInfo;
  return { state, client: new MCPClient({ baseUrl: `http://127.0.0.1:${port}/`, backoffMs: 5, ...options }) };
}

async function change(amount: number): Promise<string> {
  const parameters = { operation: "update", target: "sales", filters: "id = 1", values: { amount } };
  return (await client.callTool("change_data", parameters)).metadata.transaction_id!;
}

test("search, refine, explain and suggest", async () => {
  const first = await client.search(TOTAL);
  assert.deepEqual([first.data, first.degraded, first.fallback], [[{ sum_amount: 465 }], false, false]);
  const split = await client.refine(first.session_id!, "group_by: region");
  assert.deepEqual(split.data.map(Object.values), [["east", 240], ["west", 225]]);
  assert.match(String((await client.explain(first.session_id!)).data.sql), /GROUP BY/);
  assert.equal((await client.suggest("sales")).data.target, "sales");
});

test("a chart comes as a page", async () => {
  const chart = await client.search({ ...TOTAL, group_by: ["region"], action: "visualize" });
  assert.match(chart.chart_html!, /<svg|<script/);
  assert.equal((await client.visualize(chart.session_id!, { chart_type: "pie", spec_only: true })).data.chart_type, "pie");
});

test("rollback, and its conflict", async () => {
  const [first, second] = [await change(100), await change(200)];
  await assert.rejects(client.rollback(first), { status: 409 });
  await client.rollback(second);
  await client.rollback(first);
  assert.equal((await client.search(TOTAL)).data[0].sum_amount, 465);
});

test("a refusal is thrown at once, and opens no breaker", async (context) => {
  const { client, state } = await unsteady(context, 0, { fallback: [], circuitBreaker: { failureThreshold: 1 } });
  await assert.rejects(client.search({ target: "sale" }), { code: "unknown_table", status: 400, hint: /sales/ });
  assert.equal((await client.search(TOTAL)).fallback, false);
  assert.equal(state.seen.length, 2);
  await assert.rejects(new MCPClient({ baseUrl }).search(TOTAL), { status: 401 });
});

test("a read is retried with less time, then with fewer rows, and marked", async (context) => {
  const { client, state } = await unsteady(context, 2);
  const result = await client.search({ target: "sales" });
  const asked = state.seen.map((each) => [each.timeout_ms, each.limit]);
  assert.deepEqual(asked, [[undefined, undefined], [1000, undefined], [1000, 10]]);
  assert.deepEqual([result.data.length, result.degraded, result.attempts], [10, true, 3]);
  assert.equal((await client.refine(result.session_id!, { order_by: ["amount desc"] })).data.length, 30);
});

test("the server's own timeout ends in the fallback", async () => {
  const fallback: ClientOptions["fallback"] = (_, error) => [{ cause: error.code }];
  const patient = new MCPClient({ baseUrl, token: "clerk", backoffMs: 5, fallback });
  const result = await patient.search({ target: "endless", aggregations: [{ func: "count" }], timeout_ms: 100 });
  assert.deepEqual([result.data, result.fallback, result.attempts], [[{ cause: "timeout" }], true, 3]);
});

test("the breaker opens, probes and closes", async (context) => {
  const circuitBreaker = { failureThreshold: 2, timeoutMs: 500 };
  const { client, state } = await unsteady(context, 3, { maxRetries: 0, circuitBreaker });
  const outcome = () => client.search(TOTAL).then(() => "answered", (error) => error.code);
  assert.deepEqual([await outcome(), await outcome(), await outcome()], ["unreachable", "unreachable", "circuit_open"]);
  await sleep(550);
  assert.deepEqual(await Promise.all([outcome(), outcome()]), ["unreachable", "circuit_open"]);
  await sleep(550);
  assert.deepEqual([await outcome(), await outcome(), state.seen.length], ["answered", "answered", 5]);
});

test("a write whose answer is lost is neither repeated nor replaced", async (context) => {
  const { client, state } = await unsteady(context, 1, { fallback: [] });
  await assert.rejects(client.search({ action: "rollback", transaction_id: await change(7) }), { code: "outcome_unknown" });
  assert.equal(state.seen.length, 1);
  assert.equal((await client.search(TOTAL)).data[0].sum_amount, 465);
});
