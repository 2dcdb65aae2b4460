// What the console knows, kept fresh by polling that rests while nobody is looking.

import { get } from "./api.js";
import { byId } from "./dom.js";

// An action is carried out after its 202, so its effect is looked for a few times.
const HURRIED_SECONDS = [0.15, 0.35, 0.7, 1.5];
const LONGEST_SECONDS = 30;
const troubles = new Map();

export class Feed {
  #path;
  #seconds;
  #isWatched;
  #listeners = [];
  #hurried = [];
  #failures = 0;
  #turn = 0;
  #timer;

  constructor(path, seconds, isWatched = () => true) {
    this.#path = path;
    this.#seconds = seconds;
    this.#isWatched = isWatched;
  }

  start() {
    document.addEventListener("visibilitychange", () => this.refresh());
    this.refresh();
  }

  watch(listener) {
    this.#listeners.push(listener);
  }

  hurry() {
    this.#hurried = [...HURRIED_SECONDS];
    this.#wait();
  }

  async refresh() {
    clearTimeout(this.#timer);
    if (document.hidden || !this.#isWatched()) return this.#report(null);
    const turn = ++this.#turn;
    const outcome = await get(this.#path).catch((problem) => problem);
    if (turn !== this.#turn) return; // a later request has overtaken it
    const problem = outcome instanceof Error ? outcome : null;
    this.#failures = problem ? this.#failures + 1 : 0;
    this.#report(problem);
    this.#wait();
    if (problem) return;
    this.value = outcome;
    for (const listener of this.#listeners) listener(outcome);
  }

  #wait() {
    const backedOff = Math.min(2 ** this.#failures, LONGEST_SECONDS);
    const seconds = this.#failures ? backedOff : (this.#hurried.shift() ?? this.#seconds);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.refresh(), seconds * 1000);
  }

  #report(problem) {
    if (problem) troubles.set(this, `${problem.message} The console will keep trying.`);
    else troubles.delete(this);
    const [text = ""] = troubles.values();
    if (byId("trouble").textContent !== text) byId("trouble").textContent = text;
  }
}

const inView = (name) => () => !document.querySelector(`[data-view=${name}]`).hidden;

export const feeds = {
  pages: new Feed("pages?limit=30", 3),
  mail: new Feed("mail?limit=30", 3),
  progress: new Feed("progress?days=14", 60),
  settings: new Feed("settings", 60),
  devices: new Feed("devices", 60),
  accounts: new Feed("mail-accounts", 60, inView("settings")),
  filters: new Feed("filters", 60, inView("filters")),
  published: new Feed("filters/published", 60, inView("filters")),
};
