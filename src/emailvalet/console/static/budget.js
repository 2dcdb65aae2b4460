// The budget slider, and what each position would have done with recent mail.

import { byId, draw, h, onSubmit } from "./dom.js";
import { feeds } from "./feed.js";
import { chart } from "./learning.js";
import { changeSettings } from "./settings.js";
import { amount, counted, percent, sum } from "./words.js";

const COLUMNS = 25;
const PREVIEWED = 8;
const MOST_PAGES = 10_000;

const form = byId("budget");
const slider = form.elements.pages;
let isMoved = false;

export function startBudget() {
  for (const feed of [feeds.progress, feeds.settings, feeds.mail]) feed.watch(render);
  slider.addEventListener("input", () => {
    isMoved = true;
    render();
  });
  onSubmit(form, async ({ pages }) => {
    const { mode } = await changeSettings({ pages_per_day: Number(pages) });
    isMoved = false;
    return mode === "auto" ? "Saved." : "Saved. Nothing is held until you switch to auto mode.";
  });
}

/** Spend the pages on the highest scores. `share` is how much of each band they reach. */
function spend(bands, pages) {
  return bands.map((band) => {
    const paged = Math.min(band.received, pages);
    const share = paged / band.received;
    pages -= paged;
    return { ...band, paged, share, caught: band.wanted * share };
  });
}

function render() {
  const [progress, settings] = [feeds.progress.value, feeds.settings.value];
  form.hidden = !settings || !progress?.bands.length;
  if (form.hidden) return;
  const perDay = sum(progress.bands, "received") / progress.span;
  slider.max = Math.ceil(Math.min(Math.max(perDay, settings.pages_per_day, 10), MOST_PAGES));
  if (!isMoved) slider.value = settings.pages_per_day;
  const bands = spend(progress.bands, slider.valueAsNumber * progress.span);
  const effect = describe(bands, slider.valueAsNumber, perDay);
  slider.ariaValueText = effect.join("");
  draw(byId("budget-effect"), effect, (parts) => parts.map((part, n) => (n % 2 ? part : h("b", part))));
  draw(byId("budget-scores"), bands, histogram);
  const bar = bands.findLast((band) => band.share >= 0.5)?.score ?? Infinity;
  const mail = feeds.mail.value?.mail.slice(0, PREVIEWED) ?? [];
  byId("budget-mail").replaceChildren(...mail.map((message) => preview(message, bar)));
}

/** Figures and the words between them, in turn. */
function describe(bands, pages, perDay) {
  const wanted = sum(bands, "wanted");
  const start = [counted(pages, "page"), ` a day, out of ${amount(perDay)} messages`];
  if (!wanted) return [...start, "", ". Mark some mail as wanted to see how much that catches."];
  const caught = percent(sum(bands, "caught") / wanted);
  return [...start, "", ", would have caught ", caught, ` of the ${amount(wanted)} that you wanted.`];
}

function histogram(bands) {
  const columnOf = ({ score }) => Math.min(Math.floor(score * COLUMNS + 1e-6), COLUMNS - 1);
  const groups = Array.from({ length: COLUMNS }, (_, n) => bands.filter((one) => columnOf(one) === n));
  const most = Math.max(...groups.map((group) => sum(group, "received")));
  const columns = groups.map((group, n) => {
    const [received, paged] = [sum(group, "received"), sum(group, "paged")];
    // By the square root, or the heap of low scores would flatten all the rest.
    const height = Math.sqrt(received / most);
    return {
      text: `From ${percent(n / COLUMNS)}: ${Math.round(paged)} of ${received} paged`,
      layers: { rest: height, full: received && (height * paged) / received },
    };
  });
  const top = `${counted(most, "message")}, on a square-root scale`;
  return chart(columns, top, ["score 0%", "100%"], { full: "paged", rest: "held" });
}

function preview({ score, sender, subject }, bar) {
  const fate = score >= bar ? "paged" : "held";
  const about = h("span", h("bdi", sender), ": ", h("bdi", subject));
  return h(`li.${fate}`, h("b", fate), h("small", percent(score)), about);
}
