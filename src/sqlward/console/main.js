// Signs in, then shows the page that the address names.

import { get, onSignedOut } from "./api.js";
import { explorePage } from "./explore/page.js";
import { toolsPage } from "./explore/tools.js";
import { header } from "./header.js";
import { operatePage } from "./operate/page.js";
import { session } from "./session.js";
import { signInPage } from "./signin.js";
import { h } from "./ui/dom.js";
import { failure, loading } from "./ui/states.js";
import { viewAsBanner } from "./viewas.js";

let route = () => {};

async function start() {
  route = () => {};
  document.body.replaceChildren(loading("Connecting…"));
  try {
    const identity = await get("mcp/v1/me", { asSelf: true });
    if (!identity.roles.some((role) => role.name === session.view?.role)) session.view = null;
    const [viewer, { tools }] = await Promise.all([session.view ? get("mcp/v1/me") : identity, get("mcp/v1/tools")]);
    session.begin(identity, viewer, tools);
    showPages();
  } catch (error) {
    if (error.code === "unauthenticated") askForToken(error);
    else document.body.replaceChildren(h("main", { class: "centred" }, failure(error, start)));
  }
}

function askForToken(error) {
  const refused = session.token ? error : null;
  route = () => {};
  session.end();
  document.body.replaceChildren(signInPage(refused, start));
}

function showPages() {
  const pages = [
    { id: "explore", title: "Explore", make: explorePage },
    { id: "tools", title: "Tools", make: toolsPage },
    ...(session.viewer.admin ? [{ id: "operate", title: "Operate", make: operatePage }] : []),
  ];
  const main = h("main", { tabIndex: -1 });
  const top = header(pages, start);
  const skip = h("button", { class: "skip", onclick: () => main.focus() }, "Skip to the content");
  document.body.replaceChildren(...[skip, top.element, viewAsBanner(start), main].filter(Boolean));

  route = () => {
    const [, id, part] = location.hash.split("/");
    const page = pages.find((page) => page.id === id) ?? pages[0];
    page.made ??= page.make(); // kept, so that work is still there after a look at another page
    if (main.firstChild !== page.made.element) main.replaceChildren(page.made.element);
    page.made.open?.(part);
    top.mark(page.id);
    document.title = `${page.title} · sqlward`;
  };
  route();
}

/** `#token=…` signs in. A fragment is never sent to a server, and this one leaves the history at once. */
function takeTokenFromAddress() {
  const token = location.hash.match(/^#token=(.+)/)?.[1];
  if (!token) return false;
  history.replaceState(null, "", location.pathname);
  session.end();
  session.token = new URLSearchParams(`token=${token.replaceAll("+", "%2B")}`).get("token");
  return true;
}

onSignedOut(askForToken);
addEventListener("hashchange", () => (takeTokenFromAddress() ? start() : route()));
takeTokenFromAddress();
start();
