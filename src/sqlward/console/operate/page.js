// Operate, for admins: what was called, what is slow, what is shut off, and what waits for approval.

import { button } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { load } from "../ui/states.js";
import { tabs } from "../ui/tabs.js";
import { breakersView } from "./breakers.js";
import { callsView } from "./calls.js";
import { changesView } from "./changes.js";
import { slowView } from "./slow.js";

const TITLES = { calls: "Calls", slow: "Slow queries", breakers: "Breakers", changes: "Changes" };
const VIEWS = { calls: callsView, slow: slowView, breakers: breakersView, changes: changesView };

export function operatePage() {
  const sections = tabs("Sections", TITLES, (id, panel) => {
    history.replaceState(null, "", `#/operate/${id}`);
    load(panel, (signal) => VIEWS[id](signal, refresh));
  });
  const refresh = () => sections.choose(sections.current());
  const bar = h(
    "div",
    { class: "bar" },
    sections.list,
    button([icon("refresh"), "Refresh"], refresh, { class: "small" }),
  );
  const card = h("section", { class: "card operate" }, bar, sections.panel);
  return { element: h("div", { class: "page" }, h("h1", { class: "unseen" }, "Operate"), card), open: sections.choose };
}
