// The bar at the top of every page.

import { session } from "./session.js";
import { toggleTheme } from "./theme.js";
import { iconButton, select } from "./ui/controls.js";
import { h } from "./ui/dom.js";
import { viewAsButton } from "./viewas.js";

export function header(pages, restart) {
  const { identity, viewer } = session;
  const links = new Map(pages.map(({ id, title }) => [id, h("a", { href: `#/${id}` }, title)]));

  const chooseDatabase = ({ target }) => {
    session.database = target.value;
    restart();
  };
  const signOut = () => {
    session.end();
    restart();
  };

  const element = h(
    "header",
    { class: "top" },
    brand(),
    h("nav", { "aria-label": "Pages" }, [...links.values()]),
    h(
      "div",
      { class: "row" },
      viewer.databases.length > 1
        ? select("Database", viewer.databases, session.database, { onchange: chooseDatabase })
        : h("span", { class: "badge", title: "Database" }, session.database ?? "no database"),
      identity.roles.length > 0 && viewAsButton(restart),
      h(
        "span",
        { class: "who" },
        identity.name,
        h("span", { class: "muted" }, identity.role !== identity.name && identity.role),
      ),
      iconButton("moon", "Switch between light and dark", toggleTheme),
      session.token && iconButton("leave", "Sign out", signOut),
    ),
  );

  function mark(current) {
    for (const [id, link] of links) link.ariaCurrent = id === current ? "page" : null;
  }
  return { element, mark };
}

export function brand() {
  return h("span", { class: "brand" }, h("img", { src: "icon.svg", alt: "", width: 26, height: 26 }), "sqlward");
}
