// The pager: the user's `console` device, which also shows the pages of their other devices.

import { post } from "./api.js";
import { attempt, byId, draw, onSubmit } from "./dom.js";
import { feeds } from "./feed.js";
import { cells } from "./screen.js";
import { when } from "./words.js";

const WELCOME = "No pages yet.\n\nMail that you are likely to\nwant will appear here.\n\nPress ? for the commands.";
// For this long after a key, a new page waits, so the next key can't land on the wrong message.
const IN_USE_SECONDS = 20;
const NEEDS_CODE = ["R", "M", "A", "+", "-", "WHY"];

const pager = byId("pager");
const keyboard = byId("keyboard");
const line = keyboard.elements.command;
const output = keyboard.querySelector("output");

let pages = []; // newest first
let shown = null;
let lastUsed = -Infinity;
let awaited = null; // the code that the answer to the last command will bear

export function startPager() {
  feeds.pages.watch(receive);
  feeds.devices.watch(() => feeds.pages.value && render());
  onSubmit(keyboard, async ({ command }) => {
    await send(command);
    keyboard.reset();
  });
  for (const key of pager.querySelectorAll(".keys button")) {
    key.addEventListener("click", () => key.ariaDisabled !== "true" && press(key.dataset));
  }
}

export function typeOnPager(command) {
  pager.scrollIntoView({ block: "nearest" });
  attempt(output, () => send(command));
}

function press({ turn, command }) {
  lastUsed = performance.now();
  if (turn) show(pages[place() + Number(turn)]);
  else if (command === "A") {
    line.value = `A ${shown.code} `;
    line.focus();
  } else typeOnPager(NEEDS_CODE.includes(command) ? `${command} ${shown.code}` : command);
}

async function send(command) {
  lastUsed = performance.now();
  awaited = command.match(/\d+/)?.[0] ?? shown?.code ?? "";
  await post("replies", { text: command });
  feeds.pages.hurry();
}

function receive(latest) {
  const fresh = latest.pages.filter((page) => page.seq > (pages[0]?.seq ?? 0));
  const answer = awaited !== null && fresh.findLast(({ code }) => !code || +code === +awaited);
  const isInUse = line.value || performance.now() - lastUsed < IN_USE_SECONDS * 1000;
  pages = latest.pages;
  if (answer) {
    awaited = null;
    for (const feed of [feeds.mail, feeds.settings]) feed.refresh(); // a command can change both
  }
  const same = pages.find((page) => page.seq === shown?.seq) ?? shown;
  show(answer || (fresh.length && !isInUse ? pages[0] : (same ?? pages[0])));
}

function show(page) {
  if (shown && page && shown.seq !== page.seq) {
    byId("screen").animate({ opacity: [0.25, 1] }, 260); // liquid crystal is slow
  }
  shown = page ?? null;
  render();
}

/** How many pages are newer than the one on the screen. */
const place = () => pages.filter((page) => page.seq > shown?.seq).length;

function render() {
  const newer = place();
  draw(byId("screen"), shown?.text ?? WELCOME, cells);
  byId("page-when").textContent = shown ? when(shown.at) + destination(shown) : "";
  byId("page-place").textContent = newer ? `${newer} newer ▸` : "";
  pager.classList.toggle("has-newer", newer > 0);
  for (const key of pager.querySelectorAll(".keys button")) {
    const { turn, command } = key.dataset;
    const works = turn ? pages[newer + Number(turn)] : shown?.code || !NEEDS_CODE.includes(command);
    key.ariaDisabled = String(!works); // `disabled` would throw the keyboard's focus away
  }
}

function destination(page) {
  const device = feeds.devices.value?.find(({ id }) => id === page.device);
  return device && device.kind !== "console" ? ` · ${device.kind}: ${page.status}` : "";
}
