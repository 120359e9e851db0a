// Small helpers. Callers' and models' words reach the page only as text, never as markup.
export const $ = (selector, within = document) => within.querySelector(selector);

// Writing the same text again would have a screen reader repeat it.
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function fromTemplate(id, texts = {}) {
  const element = $(`template#${id}`).content.firstElementChild.cloneNode(true);
  for (const [selector, text] of Object.entries(texts)) write($(selector, element), text);
  return element;
}

export const span = (className, textContent = "") =>
  Object.assign(document.createElement("span"), { className, textContent });

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text) => text && `${capital(text)}${/[.!?”]$/.test(text) ? "" : "."}`;
export const cueName = (cue) => cue.replace("_", " ");
