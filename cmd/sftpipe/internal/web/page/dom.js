// Building and updating the page. A string only ever becomes a text node or an attribute's value.

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) node.setAttribute(name, value);
  }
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

export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// update makes a node equal to a fresh one and touches only what differs, so that a selection and the focus survive.
// An element with a data-key is never reused for another key, so the focus stays with its file.
export function update(node, fresh) {
  const focused = document.activeElement;
  patch(node, fresh);
  // An element that is moved loses the focus.
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({preventScroll: true});
}

function patch(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (!(node instanceof Element)) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const {name, value} of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  patchChildren(node, [...fresh.childNodes]);
}

const identity = node => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function patchChildren(parent, freshChildren) {
  const unused = Map.groupBy(parent.childNodes, identity);
  const children = freshChildren.map(fresh => {
    const old = unused.get(identity(fresh))?.shift();
    if (old) patch(old, fresh);
    return old ?? fresh;
  });
  for (const old of [...unused.values()].flat()) old.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}
