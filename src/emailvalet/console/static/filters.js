// The user's ordered filters, and the three ways to get one: examples, a file, another user.

import { call, get, post } from "./api.js";
import { removal } from "./connections.js";
import { action, attempt, byId, drawList, h, onSubmit } from "./dom.js";
import { feeds } from "./feed.js";

const ACTIONS = { raise: "Raise its score", always: "Always page it", never: "Never page it" };
const ORIGINS = { own: "Learned from your examples", imported: "Imported", adopted: "Adopted" };
const NO_FILTER = "No filters yet. Learn one from examples, import a file, or adopt a published one.";
const NONE_PUBLISHED = "No one else on this server has published a filter.";

let turn = Promise.resolve(); // changes go one after another, so a quick second one isn't dropped

export function startFilters() {
  feeds.filters.watch((filters) => drawList("filter-list", filters, describe, NO_FILTER));
  for (const feed of [feeds.filters, feeds.published]) feed.watch(showOffers);
  onSubmit(byId("new-filter"), learn);
  onSubmit(byId("filter-file"), async ({ file }) => add({ file: await parsed(file) }, "filter-file"));
}

const refresh = () => Promise.all([feeds.filters.refresh(), feeds.published.refresh()]);

function describe(filter, index, all) {
  const { id, name, origin, position } = filter;
  const output = h("output");
  const change = async (changes) => {
    await call("PATCH", `filters/${id}`, changes);
    await refresh();
  };
  const move = (label, step, isPossible) =>
    action(label, output, () => (isPossible ? change({ position: position + step }) : ""), {
      "data-key": label + id,
      "aria-disabled": String(!isPossible),
    });
  return h(
    "li",
    h("p", h("bdi", name), h("small", ORIGINS[origin])),
    h(
      "div.choices",
      { role: "group", "aria-label": name },
      move("Up", -1, index > 0),
      move("Down", 1, index < all.length - 1),
      action("Retrain", output, () => retrain(filter), { "data-key": `Retrain${id}` }),
      action("Export", output, () => download(filter)),
      removal(name, `filters/${id}`, refresh, output),
    ),
    options(filter, change, output),
    lookingFor(filter),
    output,
  );
}

function options(filter, change, output) {
  const key = (name) => ({ name, "data-key": name + filter.id });
  const tick = (name, label) =>
    h("label.tick", h("input", { type: "checkbox", checked: filter[name], ...key(name) }), label);
  const actions = Object.entries(ACTIONS).map(([value, label]) =>
    h("option", { value, selected: value === filter.action }, label),
  );
  const onchange = async ({ target, currentTarget: form }) => {
    const value = target.type === "checkbox" ? target.checked : target.value;
    turn = turn.then(() => attempt(output, () => change({ [target.name]: value })));
    await turn;
    if (output.dataset.state === "failed") form.reset(); // to what still holds
  };
  return h(
    "form.options",
    { onchange, "aria-label": filter.name },
    h("label.tick", "On a match", h("select", key("action"), actions)),
    (filter.origin !== "own" || !filter.may_silence) && tick("may_silence", "May hold my mail"),
    tick("published", "Published"),
    tick("pooled", "Pool its examples"),
  );
}

const lookingFor = ({ looks_for }) =>
  h("details", h("summary", "What it looks for"), looks_for.map((line) => h("p.hint", line)));

function showOffers() {
  const [mine, published] = [feeds.filters.value, feeds.published.value];
  if (!mine || !published) return;
  const others = published.filter(({ id }) => !mine.some((own) => own.id === id));
  drawList("published", others, offer, NONE_PUBLISHED);
}

function offer(filter) {
  const output = h("output");
  const adopt = action("Adopt", output, () => add({ adopt: filter.id }));
  const about = h("p", h("bdi", filter.name), h("small", `Published by ${filter.owner}`));
  return h("li", about, h("div.choices", adopt), lookingFor(filter), output);
}

async function add(filter, formId) {
  const { name } = await post("filters", filter);
  byId(formId)?.reset();
  await refresh();
  return `Added ${name}.`;
}

async function retrain({ id }) {
  await post(`filters/${id}/retraining`);
  await refresh();
  return "Learned afresh from its examples.";
}

async function learn({ name }) {
  const { match, other } = byId("new-filter").elements;
  const read = (input) => Promise.all([...input.files].map(asRawMessage));
  return add({ name, match: await read(match), other: await read(other) }, "new-filter");
}

function asRawMessage(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ raw: reader.result.split("base64,")[1] ?? "" });
    reader.onerror = () => reject(new Error(`${file.name} can’t be read.`));
    reader.readAsDataURL(file);
  });
}

async function parsed(file) {
  try {
    return JSON.parse(await file.text());
  } catch {
    throw new Error("That is not a filter file. Choose one that Export made.");
  }
}

async function download({ id, name }) {
  const text = JSON.stringify(await get(`filters/${id}/file`), null, 1);
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  h("a", { href, download: `${name}.json` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
