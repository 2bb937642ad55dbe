// Building and updating the page. A string only ever becomes a text node or an attribute's value.

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter(child => child instanceof Node || (typeof child === "string" && child)));
  return node;
}

// el makes an element from a name such as "p.quiet". Children that are neither nodes nor text are left out.
export function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  if (classes.length) attributes.class = classes.join(" ");
  return build(document.createElement(tag), attributes, children);
}

export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// patch makes a node equal to a fresh one and touches only what differs, so that a selection and the focus survive.
export function patch(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (!(node instanceof Element) || node.nodeName !== fresh.nodeName) return node.replaceWith(fresh);
  for (const name of node.getAttributeNames()) if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const {name, value} of fresh.attributes) node.setAttribute(name, value);
  const have = [...node.childNodes], want = [...fresh.childNodes];
  have.forEach((child, i) => (i < want.length ? patch(child, want[i]) : child.remove()));
  node.append(...want.slice(have.length));
}

export const number = n => n.toLocaleString("en");
export const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return power ? `${(bytes / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB` : `${bytes} B`;
}

// when gives the time of day, and the date too unless it is today's.
export function when(time) {
  const t = new Date(time), clock = t.toLocaleTimeString("en-GB");
  return t.toDateString() === new Date().toDateString() ? clock : `${t.toLocaleDateString("en-GB", {day: "numeric", month: "short"})} ${clock}`;
}
