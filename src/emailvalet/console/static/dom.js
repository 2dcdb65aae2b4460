// Elements are built from nodes and text, never from markup, so mail can only ever be text.

export const byId = (id) => document.getElementById(id);

/** `h("p.hint", {title: "…"}, "text", node)`. False and null are left out, of both kinds. */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (isGiven(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...parts.flat().filter(isGiven));
  return element;
}

const isGiven = (value) => value !== false && value != null;

const drawn = new WeakMap();
const postponed = new WeakMap();

/** Rebuild only when the facts have changed, so that polling takes no one's focus or selection. */
export function draw(element, facts, build) {
  clearTimeout(postponed.get(element));
  if (element.matches(":active")) {
    // A button that is replaced between press and release never gets its click.
    postponed.set(element, setTimeout(draw, 50, element, facts, build));
    return;
  }
  const key = JSON.stringify(facts);
  if (drawn.get(element) === key) return;
  drawn.set(element, key);
  const focused = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...[build(facts)].flat().filter(isGiven));
  if (focused) element.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus();
}

/** A list of things, or a note that says how to get the first. */
export function drawList(id, things, describe, note) {
  draw(byId(id), things, () => (things.length ? things.map(describe) : h("li.hint", note)));
}

/** Run what the user asked for, one at a time, and say in `output` how it went. */
export async function attempt(output, work) {
  if (output.dataset.state === "busy") return;
  const tell = (state, text) => {
    output.dataset.state = state;
    output.textContent = text;
  };
  tell("busy", "");
  try {
    tell("done", (await work()) ?? "");
  } catch (error) {
    tell("failed", error.message);
  }
}

/** `work` gets the form's values, and may return a confirmation. */
export function onSubmit(form, work) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(form.querySelector("output"), () => work(Object.fromEntries(new FormData(form))));
  });
  return form;
}

/** A button that reports in `output`. */
export function action(label, output, work, attributes = {}) {
  return h("button", { type: "button", onclick: () => attempt(output, work), ...attributes }, label);
}
