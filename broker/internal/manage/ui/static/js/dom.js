// Pages describe what to show with h(), and patch() makes the document match.
// Strings only ever become text nodes and attribute values. A patch leaves
// focus, selected text and what has been typed as they are.

/** @typedef {Record<string, unknown>} Props Attributes; "on…" for listeners; "key" for identity in a list. */
/** @typedef {{tag: string, props: Props, children: Child[]}} Tag */
/** @typedef {Tag | string | number | false | null | undefined | ChildList} Child */
/** @typedef {Child[]} ChildList */

const SVG = "http://www.w3.org/2000/svg";

/** What each element was last patched to, with its place among its siblings. */
const applied = /** @type {WeakMap<Node, Props>} */ (new WeakMap());
const identities = /** @type {WeakMap<Node, string>} */ (new WeakMap());

/**
 * @param {string} selector a tag name and any classes: "p.muted"
 * @param {Props} props
 * @param {Child[]} children
 * @returns {Tag}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, props.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: names || null }, children };
}

/**
 * @param {Element} parent
 * @param {Child} content
 */
export function patch(parent, content) {
  const old = new Map([...parent.childNodes].map((node) => [identities.get(node), node]));
  const nodes = flatten(content, "").map(({ id, child }) => {
    const node = old.get(id) ?? create(parent, child);
    old.delete(id);
    identities.set(node, id);
    update(node, child);
    return node;
  });
  old.forEach((node) => node.remove());
  arrange(parent, nodes);
}

/**
 * Names each child by its key, or else by its position. Absent children keep
 * their position, so one that appears does not displace those after it.
 * @param {Child} child
 * @param {string} position
 * @returns {{id: string, child: Tag | string}[]}
 */
function flatten(child, position) {
  if (child === null || child === undefined || child === false || child === "") return [];
  if (Array.isArray(child)) return child.flatMap((item, i) => flatten(item, `${position}/${i}`));
  if (typeof child !== "object") return [{ id: position, child: String(child) }];
  const id = child.props.key === undefined ? position : `=${child.props.key}`;
  return [{ id: child.tag + id, child }];
}

/**
 * @param {Element} parent
 * @param {Tag | string} child
 * @returns {ChildNode}
 */
function create(parent, child) {
  if (typeof child === "string") return document.createTextNode(child);
  const inSVG = child.tag === "svg" || parent.namespaceURI === SVG;
  return inSVG ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
}

/**
 * @param {ChildNode} node
 * @param {Tag | string} child
 */
function update(node, child) {
  if (typeof child === "string") {
    if (node.nodeValue !== child && !isSelected(node)) node.nodeValue = child;
    return;
  }
  const element = /** @type {HTMLElement} */ (node);
  const before = applied.get(element) ?? {};
  applied.set(element, child.props);
  for (const name of Object.keys({ ...before, ...child.props })) {
    if (name !== "key" && before[name] !== child.props[name]) setProp(element, name, child.props[name]);
  }
  patch(element, child.children);
}

/**
 * @param {HTMLElement} element
 * @param {string} name
 * @param {unknown} value
 */
function setProp(element, name, value) {
  if (name.startsWith("on")) Reflect.set(element, name, value);
  else if (name === "style") element.style.cssText = String(value ?? ""); // the content policy forbids the attribute
  else if (value === false || value === null || value === undefined) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : String(value));
}

/**
 * Puts the nodes in order. Moving a node would drop its focus and selection,
 * so the others move around such a node.
 * @param {Element} parent
 * @param {ChildNode[]} nodes
 */
function arrange(parent, nodes) {
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || node.contains(document.activeElement) || isSelected(node)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} node */
function isSelected(node) {
  const selection = getSelection();
  return node.isConnected && selection !== null && !selection.isCollapsed && selection.containsNode(node, true);
}
