/** Building elements. Strings always become text, never markup. */

/**
 * `h("button.small", {onclick}, "Save")`. Properties are optional; `key` names an element across
 * redraws. Children may be nested in arrays, and false, null and undefined are left out.
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    const { key, ...properties } = children.shift();
    if (key) element.dataset.key = key;
    for (const [name, value] of Object.entries(properties)) {
      if (value !== undefined) element[name] = value;
    }
  }
  element.append(...present(children));
  return element;
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Replace an element's children. The keyboard's focus moves to the new one with the same key. */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  element.replaceChildren(...present(children));
  const key = focused?.dataset.key;
  const heir = key ? element.querySelector(`[data-key="${CSS.escape(key)}"]`) : focused;
  if (heir?.isConnected) heir.focus({ preventScroll: true });
  return element;
}

function present(children) {
  return children.flat(Infinity).filter((child) => child !== false && child != null);
}
