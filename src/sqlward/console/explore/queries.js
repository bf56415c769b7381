// Running a question, an intent or SQL, and showing the outcome in the result's place.

import { ask, callTool, search } from "../api.js";
import { session } from "../session.js";
import { codeBlock } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { load, notes } from "../ui/states.js";
import { refineBar } from "./refine.js";
import { resultView } from "./result.js";

const SLOWEST_INTENT_MS = 10_000; // a person will wait longer than an intent's default

export function queries(region, catalog, onIntent) {
  let sessionId;
  const show = (text, make) => load(region, make, { text, cancellable: true, retry: false });

  function searched(send, text = "Running…") {
    return show(text, async (signal) => {
      const answer = await send({ signal });
      const id = (sessionId = answer.session_id);
      const { intent, reading, target } = answer.metadata;
      onIntent(intent);
      const described = await catalog.target(intent.target).catch(() => ({ fields: [] })); // the rows can do without
      return resultView(answer, {
        name: target,
        above: refineBar(reading, intent, described, refine),
        chart: chartOf({ session_id: id }),
        more: ({ metadata }) =>
          metadata.next_cursor && (() => search({ cursor: metadata.next_cursor, session_id: id })),
      });
    });
  }

  function refine(change) {
    const request = { action: "refine", session_id: sessionId, timeout_ms: SLOWEST_INTENT_MS, ...change };
    return searched((options) => search(request, options));
  }

  return {
    question: (words) => searched((options) => ask(words, sessionId, options), "Reading the question…"),

    intent: (intent) =>
      searched((options) => search({ ...intent, session_id: sessionId, timeout_ms: SLOWEST_INTENT_MS }, options)),

    explain: (intent) =>
      show("Planning…", async (signal) => explanation(await search({ ...intent, action: "explain" }, { signal }))),

    sql: (sql) =>
      show("Running…", async (signal) =>
        resultView(await callTool("execute_sql", { sql }, { signal }), {
          name: "query",
          chart: chartOf({ sql }),
          more: ({ metadata: { next_offset: offset } }) =>
            offset && (() => callTool("execute_sql", { sql, offset, limit: 500 })),
        }),
      ),
  };
}

function chartOf(source) {
  if (!session.tool("visualize")) return undefined;
  return (hint, signal) =>
    callTool("visualize", { ...source, visualization_hint: { ...hint, spec_only: true } }, { signal });
}

function explanation({ data, notes: said }) {
  const section = (title, texts) => texts.length > 0 && [h("h2", {}, title), texts.map(codeBlock)];
  const values = Object.entries(data.values ?? {}).map(([name, value]) => `:${name} = ${JSON.stringify(value)}`);
  return h(
    "div",
    { class: "padded stack" },
    notes(said),
    section("Statement", [[data.sql, ...values].join("\n")]),
    section("Plan", data.plan?.length ? [data.plan.join("\n")] : []),
    section(
      "Index advice",
      (data.index_advice ?? []).map((advice) => advice.statement ?? advice),
    ),
  );
}
