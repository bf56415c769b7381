// A statement in a list. A long one shows its first lines until it is opened.

import { h } from "../ui/dom.js";

const LONG = 160;

export function statementView(text) {
  const code = h("code", { class: "statement" }, text);
  return text.length > LONG ? h("details", { class: "folded" }, h("summary", {}, code)) : code;
}
