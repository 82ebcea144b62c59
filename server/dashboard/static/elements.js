// Elements are built from nodes and never from markup, so users' text can only be text.

export const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter((child) => child !== null && child !== false));
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Leaves equal content alone, so that a refresh keeps the selection, the focus and a click.
export function put(id, ...children) {
  const element = byId(id);
  const next = fill(element.cloneNode(), {}, children);
  if (!next.isEqualNode(element)) element.replaceChildren(...next.childNodes);
}

export function notify(id, text) {
  put(id, text);
  byId(id).hidden = !text;
}

export const phase = (name) => html("span", { class: `phase ${name}` }, name);
