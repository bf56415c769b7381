// A row of tabs: one stop for Tab, and the arrow keys move within it.

import { button } from "./controls.js";
import { h, uniqueId } from "./dom.js";

const STEPS = { ArrowLeft: -1, ArrowRight: 1 };

/** `titles` maps each id to its title. `show(id)` fills the panel. */
export function tabs(label, titles, show) {
  const ids = Object.keys(titles);
  const panel = h("div", { role: "tabpanel", id: uniqueId() });
  const buttons = ids.map((id) =>
    button(titles[id], () => choose(id), { role: "tab", id: uniqueId(), "aria-controls": panel.id }),
  );
  let current;

  function choose(id) {
    current = ids.includes(id) ? id : ids[0];
    buttons.forEach((tab, at) => {
      tab.ariaSelected = String(ids[at] === current);
      tab.tabIndex = ids[at] === current ? 0 : -1;
    });
    panel.setAttribute("aria-labelledby", buttons[ids.indexOf(current)].id);
    show(current, panel);
  }

  function onkeydown({ key }) {
    if (!(key in STEPS)) return;
    const next = (ids.indexOf(current) + STEPS[key] + ids.length) % ids.length;
    buttons[next].focus();
    choose(ids[next]);
  }

  const list = h("div", { role: "tablist", class: "tabs", "aria-label": label, onkeydown }, buttons);
  return { list, panel, choose, current: () => current };
}
