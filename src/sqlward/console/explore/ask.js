// The box for questions in plain words.

import { get } from "../api.js";
import { form, submitButton } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

export function askBox(run) {
  const question = h("input", {
    required: true,
    maxLength: 1000,
    autocomplete: "off",
    "aria-label": "Ask a question",
    placeholder: "Ask in plain words, then follow up",
  });
  const submit = submitButton("Ask");
  const setup = h("p", { class: "muted", hidden: true });

  function explainSetup({ configured, hint }) {
    if (configured) return;
    question.disabled = submit.disabled = true;
    question.placeholder = "Questions in plain words need a language model";
    fill(
      setup,
      hint.split("`").map((part, at) => (at % 2 ? h("code", {}, part) : part)),
    ).hidden = false;
  }

  // If this fails the box stays open, and a question gets the same advice as its answer.
  get("mcp/v1/ask").then(explainSetup, () => {});
  const ask = () => {
    run.question(question.value.trim());
    question.select();
  };
  return form(
    { class: "card ask", "aria-label": "Ask" },
    ask,
    h("div", { class: "row" }, icon("ask"), question, submit),
    setup,
  );
}
