// Loading, empty and failed: what a region shows when it has no content.

import { button } from "./controls.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";

const underWay = new WeakMap();

export function loading(text = "Loading…", cancel) {
  return h(
    "div",
    { class: "state", role: "status" },
    h("span", { class: "spinner" }),
    text,
    cancel && button("Cancel", cancel),
  );
}

export function empty(title, advice, picture = "table") {
  return h("div", { class: "state" }, icon(picture), h("strong", {}, title), advice && h("span", {}, advice));
}

export function failure({ code, message, hint }, retry) {
  return h(
    "div",
    { class: "callout bad", role: "alert" },
    icon("alert"),
    h("div", {}, h("strong", {}, message), hint && h("p", {}, hint), code && h("code", {}, code)),
    retry && button("Try again", retry),
  );
}

export function notes(list = []) {
  return list.map(({ code, message }) =>
    h("div", { class: "callout", role: "note" }, icon("note"), h("div", {}, message, " ", code && h("code", {}, code))),
  );
}

/** Fills a region with what `make(signal)` gives. A later load of the same region cancels this one. */
export async function load(region, make, { text, cancellable, retry = true } = {}) {
  underWay.get(region)?.abort();
  const controller = new AbortController();
  underWay.set(region, controller);
  const hadFocus = region.contains(document.activeElement);
  const cancel = () => {
    controller.abort();
    fill(region, empty("Cancelled", "", "close"));
  };
  fill(region, loading(text, cancellable && cancel));
  if (hadFocus) keepFocus(region);
  let content;
  try {
    content = await make(controller.signal);
  } catch (error) {
    content = failure(error, retry && (() => load(region, make, { text, cancellable })));
  }
  if (!controller.signal.aborted) fill(region, content);
}

/** The control that had the focus is gone; without this the keyboard would start again from the top of the page. */
function keepFocus(region) {
  region.tabIndex = -1;
  region.focus({ preventScroll: true });
}
