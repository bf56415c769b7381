// Buttons, fields and forms.

import { fill, h, uniqueId } from "./dom.js";
import { icon } from "./icons.js";

export function button(content, onclick, properties = {}) {
  return h("button", { type: "button", onclick, ...properties }, content);
}

export function submitButton(content) {
  return h("button", { type: "submit", class: "primary" }, content);
}

export function iconButton(name, label, onclick) {
  return button(icon(name), onclick, { class: "quiet square", title: label, "aria-label": label });
}

/** Each option is a value, or a value and its text. A chosen value that is not among them is added. */
export function select(label, options, chosen, properties = {}) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  if (chosen && !pairs.some(([value]) => value === chosen)) pairs.push([chosen, chosen]);
  const items = pairs.map(([value, text]) => h("option", { value, selected: value === chosen }, String(text)));
  return h("select", { "aria-label": label, ...properties }, items);
}

export function labelled(label, control, help) {
  control.id ||= uniqueId();
  const about = help && h("small", { id: uniqueId(), class: "muted" }, help);
  if (about) control.setAttribute("aria-describedby", about.id);
  return h("div", { class: "field" }, h("label", { htmlFor: control.id }, label), control, about);
}

/** Ctrl+Enter, or ⌘+Enter, submits it from any of its controls. */
export function form(properties, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  const onkeydown = (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    event.currentTarget.requestSubmit();
  };
  return h("form", { onsubmit, onkeydown, ...properties }, children);
}

export function codeBlock(text) {
  const code = h("code", {}, text);
  const copy = iconButton("copy", "Copy", async () => {
    getSelection().selectAllChildren(code); // all that can be done where plain HTTP has no clipboard
    if (!navigator.clipboard) return;
    await navigator.clipboard.writeText(text);
    fill(copy, icon("check"));
  });
  return h("div", { class: "code" }, h("pre", {}, code), copy);
}

export function badge(text, tone = "") {
  return h("span", { class: `badge ${tone}` }, text);
}
