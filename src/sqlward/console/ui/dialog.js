// A modal question.

import { button, form, submitButton } from "./controls.js";
import { h, uniqueId } from "./dom.js";

/** Resolves to whether the user went ahead. */
export function dialog(title, content, action) {
  const heading = h("h2", { id: uniqueId() }, title);
  const element = h("dialog", { "aria-labelledby": heading.id });
  const actions = h(
    "div",
    { class: "row end" },
    button("Cancel", () => element.close()),
    submitButton(action),
  );
  element.append(form({ class: "stack" }, () => element.close("yes"), heading, content, actions));
  document.body.append(element);
  element.showModal();
  return new Promise((resolve) => {
    element.onclose = () => {
      element.remove();
      resolve(element.returnValue === "yes");
    };
  });
}
