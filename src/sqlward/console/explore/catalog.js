// Tables and their columns, from whichever tools the caller has.

import { callTool, search } from "../api.js";
import { session } from "../session.js";

const MOST_RELATED = 8;

/** One page's picture of the database. Each thing is asked for once, and again only after a failure. */
export function openCatalog() {
  const answers = new Map();

  function once(key, fetch) {
    if (!answers.has(key)) {
      answers.set(key, fetch());
      answers.get(key).catch(() => answers.delete(key));
    }
    return answers.get(key);
  }

  return {
    tables: () => once(null, fetchTables),
    target: (name) => once(name, () => describeTarget(name).then(withRelatedFields)),
  };
}

async function fetchTables() {
  const [overview, targets] = await Promise.all([
    session.tool("get_table_schema") && callTool("get_table_schema"),
    session.tool("search_data") && search({ action: "suggest" }),
  ]);
  const tables = new Map();
  for (const { table_name: name, comment, row_estimate: rows } of overview?.data.tables ?? []) {
    tables.set(name, { name, about: comment, rows });
  }
  for (const { target: name, description } of targets?.data ?? []) {
    tables.set(name, { ...tables.get(name), name, about: description ?? tables.get(name)?.about });
  }
  return { tables: [...tables.values()], truncated: overview?.truncated || targets?.truncated };
}

export async function findTables(question, known, signal) {
  const named = known.filter(({ name }) => name.toLowerCase().includes(question.toLowerCase()));
  if (!session.tool("search_schema")) return named;
  const { data } = await callTool("search_schema", { question, limit: 10 }, { signal });
  const ranked = data.map(({ table }) => known.find(({ name }) => name === table) ?? { name: table });
  return [...new Set([...ranked, ...named])];
}

export async function columnsOf(name, signal) {
  if (session.tool("get_table_schema")) {
    try {
      const values = { table_name: name, include_constraints: false, include_indexes: false };
      const { columns } = (await callTool("get_table_schema", values, { signal })).data;
      return columns.map(({ name, type, comment, mask }) => ({ name, type, description: comment, masked: mask }));
    } catch (error) {
      if (error.code !== "unknown_table" || !session.tool("search_data")) throw error; // else a declared target
    }
  }
  return (await describeTarget(name, signal)).fields;
}

/** Adds `customer.region` and the like: the columns of the tables that the target's foreign keys point to. */
async function withRelatedFields(target) {
  const related = target.related.filter(({ many }) => !many).slice(0, MOST_RELATED);
  if (!related.length || !session.tool("get_multiple_table_schemas")) return target;
  const { data } = await callTool("get_multiple_table_schemas", { table_names: related.map(({ target }) => target) });
  const fieldsOf = (relation) =>
    (data.find(({ table_name }) => table_name === relation.target)?.columns ?? []).map(({ name, mask }) => ({
      name: `${relation.name}.${name}`,
      masked: mask,
    }));
  return { ...target, fields: [...target.fields, ...related.flatMap(fieldsOf)] };
}

async function describeTarget(target, signal) {
  return (await search({ action: "suggest", target }, { signal })).data;
}
