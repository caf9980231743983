// Updates elements in place, so that an update takes neither the focus nor selected text.

import { element } from "./common.js";

/** Names an element among its siblings, so that it is known again wherever it moves. */
export function keyed(key, node) {
  node.dataset.key = key;
  return node;
}

/** Pairs each node with a name: its key, or else its tag and its number among those. */
function named(nodes) {
  const counts = new Map();

  return nodes.map((node) => {
    const kind = node.dataset?.key === undefined ? node.nodeName : `=${node.dataset.key}`;
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    return [`${counts.get(kind)} ${kind}`, node];
  });
}

function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(node);
}

function isInUse(node) {
  return isSelected(node) || node.contains(document.activeElement) || node.matches?.(":active");
}

function copyAttributes(old, node) {
  for (const name of old.getAttributeNames()) {
    if (!node.hasAttribute(name)) {
      old.removeAttribute(name);
    }
  }
  for (const { name, value } of node.attributes) {
    if (name === "style") {
      old.style.cssText = value; // The content security policy forbids setting the attribute.
    } else if (old.getAttribute(name) !== value) {
      old.setAttribute(name, value);
    }
  }
}

function update(old, node) {
  if (old.isEqualNode(node)) {
    return old;
  }
  if (old instanceof Text) {
    if (!isSelected(old)) {
      old.data = node.data;
    }
  } else {
    copyAttributes(old, node);
    patch(old, [...node.childNodes]);
  }
  return old;
}

/**
 * Makes the children of `parent` like `wanted`, which are nodes or strings. What the user holds is
 * neither moved nor removed, and selected text stays as it is. Handlers are not copied.
 */
export function patch(parent, wanted) {
  const olds = new Map(named([...parent.childNodes]));
  const given = wanted.filter(Boolean).map((one) => (one instanceof Node ? one : new Text(one)));
  const nodes = named(given).map(([name, node]) => {
    const old = olds.get(name);
    olds.delete(name);
    return old ? update(old, node) : node;
  });

  for (const old of olds.values()) {
    if (!isInUse(old)) {
      old.remove();
    }
  }
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || (node.parentNode === parent && isInUse(node))) {
      next = node.nextSibling;
    } else {
      parent.insertBefore(node, next);
    }
  }
}

/** `options` are pairs of a value and a label. The chosen value is offered even if it is gone. */
export function offer(select, options, chosen) {
  const all = options.some(([value]) => value === chosen)
    ? options
    : [...options, [chosen, chosen]];

  patch(
    select,
    all.map(([value, label]) => keyed(value, element("option", { value }, label))),
  );
  if (select.value !== chosen) {
    select.value = chosen;
  }
}
