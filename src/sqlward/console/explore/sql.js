// The SQL editor.

import { form, submitButton } from "../ui/controls.js";
import { h } from "../ui/dom.js";

export function sqlEditor(run) {
  const text = h("textarea", {
    class: "sql",
    rows: 6,
    required: true,
    spellcheck: false,
    autocapitalize: "off",
    "aria-label": "SQL statement",
    placeholder: "SELECT …",
  });
  const element = form(
    { class: "padded stack" },
    () => run.sql(text.value),
    text,
    h(
      "div",
      { class: "row" },
      submitButton("Run"),
      h("small", { class: "muted" }, "Ctrl+Enter · one read-only statement"),
    ),
  );

  function use(table) {
    text.setRangeText(
      text.value.trim() ? table : `SELECT * FROM ${table}`,
      text.selectionStart,
      text.selectionEnd,
      "end",
    );
    text.focus();
  }
  return { element, use };
}
