// How well the valet is doing: three figures under the pager, and two charts by day.

import { byId, draw, h } from "./dom.js";
import { feeds } from "./feed.js";
import { amount, dayName, percent, sum } from "./words.js";

const DAY = 86_400_000;

export function startLearning() {
  feeds.progress.watch((progress) => {
    const { days, cut } = progress;
    const note = byId("learning-note");
    note.hidden = days.length > 0 && !cut;
    note.textContent = cut
      ? `You get a lot of mail, so this covers the latest ${amount(sum(days, "received"))} messages.`
      : "No mail has come in two weeks. Once some does, this shows how well the valet is learning.";
    byId("charts").hidden = !days.length;
    draw(byId("figures"), progress, figures);
    if (days.length) draw(byId("charts"), days, charts);
  });
}

function figures({ days, span }) {
  if (!days.length) return [];
  const wanted = sum(days, "wanted");
  return [
    ["messages a day", amount(sum(days, "received") / span)],
    ["pages a day", amount(sum(days, "paged") / span)],
    ["of wanted mail caught", wanted ? percent(sum(days, "caught") / wanted) : "–"],
  ].map(([name, value]) => h("div", h("dt", name), h("dd", value)));
}

function charts(reported) {
  const days = everyDay(reported);
  const most = Math.max(...days.map((day) => day.received));
  const pages = days.map(({ name, received, paged, advised }) => ({
    text: `${name}: ${paged} of ${received} paged, ${advised} judged worth it`,
    layers: { rest: received / most, soft: paged / most, full: Math.min(advised, paged) / most },
  }));
  const catches = days.map(({ name, wanted, caught }) => ({
    text: `${name}: ${wanted ? `${caught} of ${wanted} caught` : "none known to be wanted"}`,
    layers: wanted ? { rest: 1, good: caught / wanted } : {},
  }));
  const ends = [days[0].name, days.length > 1 ? days.at(-1).name : ""];
  const keys = { full: "worth a page", soft: "paged anyway", rest: "held" };
  if (days.every((day) => day.paged <= day.advised)) delete keys.soft;
  return [
    h("div.card", h("h2", "Pages a day"), chart(pages, amount(most), ends, keys)),
    h(
      "div.card",
      h("h2", "Wanted mail caught"),
      chart(catches, "100%", ends, { good: "caught", rest: "missed" }),
    ),
  ];
}

/** The server leaves out the days with no mail. */
function everyDay(reported) {
  const byTime = new Map(reported.map((day) => [Date.parse(day.day), day]));
  const days = [];
  for (let time = Math.min(...byTime.keys()); time <= Math.max(...byTime.keys()); time += DAY) {
    const name = dayName(new Date(new Date(time).toISOString().slice(0, -1)));
    days.push({ received: 0, paged: 0, advised: 0, wanted: 0, ...byTime.get(time), name });
  }
  return days;
}

/** Columns of overlaid bars. To a screen reader it is a list of what each column says. */
export function chart(columns, top, ends, keys) {
  const column = ({ text, layers }) =>
    h(
      "li",
      { title: text },
      h("span.unseen", text),
      Object.entries(layers).map(([kind, share]) => h(`i.${kind}`, { "--share": share })),
    );
  return h(
    "figure.chart",
    h("small", { "aria-hidden": "true" }, top),
    h("ol", columns.map(column)),
    h("p.ends", { "aria-hidden": "true" }, ends.map((end) => h("small", end))),
    h("figcaption", Object.entries(keys).map(([kind, name]) => h("small", h(`i.${kind}`), name))),
  );
}
