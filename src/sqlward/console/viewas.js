// An admin's look at the data as a role sees it.

import { session } from "./session.js";
import { button, labelled, select } from "./ui/controls.js";
import { dialog } from "./ui/dialog.js";
import { fill, h } from "./ui/dom.js";
import { icon } from "./ui/icons.js";

export function viewAsButton(restart) {
  return button([icon("eye"), "View as"], async () => {
    const view = await chooseView(session.identity.roles);
    if (!view) return;
    session.view = view;
    restart();
  });
}

export function viewAsBanner(restart) {
  const { view, identity } = session;
  if (!view) return null;
  const attributes = Object.entries(view.attributes).map(([name, value]) => `${name} = ${[value].flat().join(", ")}`);
  const stop = () => {
    session.view = null;
    restart();
  };
  return h(
    "div",
    { class: "banner", role: "status" },
    icon("eye"),
    h(
      "span",
      {},
      "Viewing as ",
      h("strong", {}, view.role),
      attributes.length > 0 && ` (${attributes.join("; ")})`,
      `. Nothing can be changed, and calls are audited as ${identity.name}.`,
    ),
    button("Stop viewing", stop),
  );
}

async function chooseView(roles) {
  const names = roles.map(({ name }) => name);
  const role = select("Role", names, session.view?.role, { onchange: () => showRole() });
  const details = h("div", { class: "stack" });
  let inputs, copied;

  function showRole(callerName) {
    const { attributes, callers } = roles.find(({ name }) => name === role.value);
    const like = select("Attributes of", Object.keys(callers), callerName, { onchange: () => showRole(like.value) });
    copied = callers[like.value] ?? {};
    inputs = [...new Set([...attributes, ...Object.keys(copied)])].map((name) => [
      name,
      h("input", { defaultValue: [copied[name] ?? []].flat().join(", "), required: attributes.includes(name) }),
    ]);
    fill(
      details,
      like.length > 1 && inputs.length > 0 && labelled("Attributes of", like),
      inputs.map(([name, input]) => labelled(name, input, "One value, or several with commas between.")),
    );
    if (callerName) like.focus();
  }

  showRole();
  const about = h("p", { class: "muted" }, "See the tables, rows and masks that a role gets. The view is read-only.");
  if (!(await dialog("View as a role", [about, labelled("Role", role), details], "View"))) return null;
  const given = inputs.filter(([, input]) => input.value.trim());
  const read = (name, input) => (input.value === input.defaultValue ? copied[name] : typedValues(input.value));
  return { role: role.value, attributes: Object.fromEntries(given.map(([name, input]) => [name, read(name, input)])) };
}

function typedValues(text) {
  const values = text.split(/[,，]/).map((value) => value.trim());
  return values.length === 1 ? values[0] : values;
}
