// Building elements. Children are nodes or plain text: nothing in the console is ever parsed as markup.

export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (value === undefined || value === null) continue;
    if (["class", "role", "list"].includes(name) || name.includes("-")) element.setAttribute(name, value);
    else element[name] = value;
  }
  return fill(element, children);
}

/** Replaces an element's children. Lists are flattened, and false, null and undefined left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

let count = 0;

export function uniqueId() {
  return `id${++count}`;
}
