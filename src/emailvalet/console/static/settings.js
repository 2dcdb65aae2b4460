// The user's settings and rules.

import { call } from "./api.js";
import { byId, h, onSubmit } from "./dom.js";
import { feeds } from "./feed.js";

const form = byId("profile");
let loaded = {}; // the form's text as the server last gave it

const clock = (time) => time?.replace(/^(\d\d:\d\d):00$/, "$1") ?? "";
const items = (text) => text.split(/[\s,]+/).filter(Boolean);
const number = (text) => (text === "" ? null : Number(text));
const READERS = {
  pages_per_day: number,
  daily_cap: number,
  burst_minutes: number,
  silence_hours: number,
  vip: items,
  mute: items,
  digest_times: (text) => items(text).map((time) => time.padStart(5, "0")),
};

export function startSettings() {
  feeds.settings.watch(fill);
  const zones = () => Intl.supportedValuesOf("timeZone").map((zone) => h("option", zone));
  form.elements.timezone.addEventListener("focus", () => byId("zones").replaceChildren(...zones()));
  onSubmit(form, async (typed) => {
    const saved = await changeSettings(changesIn(typed));
    loaded = {};
    fill(saved);
    return "Saved.";
  });
}

export async function changeSettings(changes) {
  const saved = await call("PATCH", "settings", changes);
  await feeds.settings.refresh();
  return saved;
}

/** A field that the user is editing is left alone. */
function fill(settings) {
  const texts = {
    ...settings,
    quiet_from: clock(settings.quiet_hours?.[0]),
    quiet_until: clock(settings.quiet_hours?.[1]),
    digest_times: settings.digest_times.map(clock).join(", "),
    vip: settings.vip.join("\n"),
    mute: settings.mute.join("\n"),
  };
  for (const [name, text] of Object.entries(texts)) {
    const field = form.elements[name];
    if (field && field.value === (loaded[name] ?? field.value)) {
      field.value = loaded[name] = String(text ?? "");
    }
  }
}

/** Only what was edited is sent, so that a change made from a device meanwhile survives. */
function changesIn(typed) {
  const changes = {};
  for (const [name, text] of Object.entries(typed)) {
    if (text === loaded[name]) continue;
    if (name.startsWith("quiet_")) changes.quiet_hours = quietHours(typed);
    else changes[name] = (READERS[name] ?? String)(text);
  }
  return changes;
}

function quietHours({ quiet_from, quiet_until }) {
  if (!quiet_from !== !quiet_until) throw new Error("Give both ends of the quiet hours, or neither.");
  return quiet_from ? [quiet_from, quiet_until] : null;
}
