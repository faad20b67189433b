// DOM helpers. Values from the robot are always inserted as text, never as markup.

export const getElement = (id) => document.getElementById(id);

function initializeElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter(Boolean));
  return element;
}

export function createElement(tag, attributes = {}, ...children) {
  return initializeElement(document.createElement(tag), attributes, children);
}

export function createSvgElement(tag, attributes, ...children) {
  return initializeElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Set the text of `element` only if it differs, which preserves a selection and avoids screen reader repeats. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Make `children` the content of `parent`, keeping each existing node that is equal to its replacement. */
export function patchChildren(parent, children) {
  const oldChildren = [...parent.childNodes];
  children.forEach((child, index) => {
    if (!oldChildren[index]) parent.append(child);
    else if (!child.isEqualNode(oldChildren[index])) oldChildren[index].replaceWith(child);
  });
  oldChildren.slice(children.length).forEach((child) => child.remove());
}

/** Keep one child of `parent` per key of the Map `items`, in its order, so that focus and selection survive updates. */
export function updateKeyedChildren(parent, items, createChild, updateChild) {
  const focusedElement = document.activeElement;
  const children = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  for (const [key, child] of children) if (!items.has(key)) child.remove();
  [...items].forEach(([key, item], index) => {
    const child = children.get(key) ?? createChild(item);
    child.dataset.key = key;
    updateChild(child, item);
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
  if (focusedElement !== document.activeElement) focusedElement?.focus({ preventScroll: true });
}

let toastTimer;

/** Show `message` at the bottom of the page for a few seconds, or longer for an error. */
export function showToast(message, { isError = false } = {}) {
  const toast = getElement("toast");
  toast.dataset.tone = isError ? "alarm" : "ok";
  toast.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.replaceChildren(), isError ? 12000 : 3000);
}
