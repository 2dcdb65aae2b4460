// Recent mail, paged and held, with the buttons that correct the valet.

import { get, post } from "./api.js";
import { action, attempt, byId, draw, h } from "./dom.js";
import { feeds } from "./feed.js";
import { typeOnPager } from "./pager.js";
import { percent, when } from "./words.js";

const SIGNS = { read: "you read it", replied: "you answered", silence: "you let it pass" };
const NOTES = {
  all: "No mail yet. Watch an account under Settings, or send a message to POST /v1/messages.",
  paged: "None of this mail was paged.",
  held: "None of this mail was held. Only auto mode and your rules hold mail.",
};
const AIMING_SECONDS = 1;

const list = byId("mail-list");
const older = byId("older");
const rows = new Map(); // by code
const corrections = new Map(); // by id, until the server reports them too
let next = null;
let lastAimed = -Infinity;

export function startMail() {
  feeds.mail.watch(receive);
  list.addEventListener("pointermove", () => (lastAimed = performance.now()));
  byId("show").addEventListener("change", sift);
  older.addEventListener("click", () =>
    attempt(older.nextElementSibling, async () => {
      const page = await get(`mail?limit=50&before=${next}`);
      next = page.next;
      merge(page.mail);
    }),
  );
}

function receive() {
  // New rows would push the list down under a pointer that is about to click.
  const pause = lastAimed + AIMING_SECONDS * 1000 - performance.now();
  if (pause > 0) return setTimeout(receive, pause);
  const latest = feeds.mail.value;
  if (!latest.mail.some(({ code }) => rows.has(code))) {
    rows.clear(); // so much has come that there may be a gap
    list.replaceChildren();
    next = latest.next;
  }
  merge(latest.mail);
}

function merge(mail) {
  for (const message of mail) {
    if (!rows.has(message.code)) {
      const row = h("li", { "data-code": message.code });
      const below = [...list.children].find((other) => other.dataset.code < message.code);
      rows.set(message.code, list.insertBefore(row, below ?? null));
    }
    render(message);
  }
  sift();
}

function sift() {
  const show = byId("show").querySelector(":checked").value;
  for (const row of rows.values()) row.hidden = show !== "all" && !row.classList.contains(show);
  byId("mail-note").textContent = NOTES[rows.size ? show : "all"];
  byId("mail-note").hidden = [...rows.values()].some((row) => !row.hidden);
  older.hidden = next === null;
}

function render(message) {
  if (corrections.get(message.id) === message.sign) corrections.delete(message.id);
  const row = rows.get(message.code);
  if (!row) return;
  row.className = message.action === "hold" ? "held" : "paged";
  draw(row, { ...message, sign: corrections.get(message.id) ?? message.sign }, describe);
}

function describe(message) {
  const { code, score, sender, address, subject, verdict, reasons, sign } = message;
  const output = h("output");
  const choice = (label, own) =>
    action(label, output, () => correct(message, own), {
      class: own,
      "data-key": own,
      "aria-pressed": String(sign === own),
    });
  const read = { "data-key": "read", title: "Read it on the pager" };
  return [
    h("span.dial", { "--share": score, title: "The chance that you want it" }, percent(score)),
    h("p.from", h("bdi", sender), h("small", `#${code} · ${when(message.at)} · `, h("bdi", address))),
    h("button.subject", { ...read, onclick: () => typeOnPager(`R ${code}`) }, h("bdi", subject)),
    h(
      "p.why",
      h("b", message.action === "notify" ? "headers paged" : verdict),
      reasons.map((reason) => h("bdi", reason)),
      sign in SIGNS && h("i", SIGNS[sign]),
    ),
    h(
      "div.choices",
      { role: "group", "aria-label": `Message ${code}` },
      choice("Wanted", "plus"),
      choice("Not wanted", "minus"),
    ),
    output,
  ];
}

async function correct(message, sign) {
  await post("feedback", { id: message.id, wanted: sign === "plus" });
  corrections.set(message.id, sign);
  render(message);
  feeds.mail.hurry();
}
