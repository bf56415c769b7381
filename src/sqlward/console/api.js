// The server's public REST API, called as whoever is signed in.

import { session } from "./session.js";

const ROOT = new URL("..", import.meta.url);
let signedOut = () => {};

export class ApiError extends Error {
  constructor({ code, message, hint }) {
    super(message);
    Object.assign(this, { code, hint });
  }
}

export function onSignedOut(listener) {
  signedOut = listener;
}

export function get(path, options) {
  return send("GET", path, undefined, options);
}

export function post(path, body, options) {
  return send("POST", path, body, options);
}

export function callTool(name, values = {}, options) {
  const database = session.tool(name)?.input_schema.properties?.database?.enum ? session.database : undefined;
  return post(`mcp/v1/tools/${encodeURIComponent(name)}`, { database, ...values }, options);
}

export function search(request, options) {
  return post("mcp/v1/search", { ...chosenDatabase(), ...request }, options);
}

export function ask(question, sessionId, options) {
  return post("mcp/v1/ask", { ...chosenDatabase(), question, session_id: sessionId }, options);
}

function chosenDatabase() {
  return session.viewer.databases.length > 1 ? { database: session.database } : {};
}

async function send(method, path, body, { signal, asSelf } = {}) {
  const headers = { accept: "application/json" };
  if (body) headers["content-type"] = "application/json";
  if (session.token) headers.authorization = `Bearer ${asBytes(session.token)}`;
  if (session.view && !asSelf) headers["sqlward-view-as"] = encodeURIComponent(JSON.stringify(session.view));

  let response;
  try {
    response = await fetch(new URL(path, ROOT), { method, headers, signal, body: body && JSON.stringify(body) });
  } catch (error) {
    if (signal?.aborted) throw error;
    throw new ApiError({ message: "The server cannot be reached.", hint: "Check that sqlward is still running." });
  }
  const answer = await response.json().catch(() => null);
  if (response.ok && answer && answer.success !== false) return answer;
  const error = new ApiError(answer?.error ?? { message: `The server answered with status ${response.status}.` });
  if (error.code === "unauthenticated" && session.identity) signedOut(error);
  throw error;
}

/** A header holds bytes, one to a character. */
function asBytes(text) {
  return String.fromCharCode(...new TextEncoder().encode(text));
}
