// In the demo: send a message of one's own, and see how its score moves from try to try.

import { get, post } from "./api.js";
import { byId, onSubmit } from "./dom.js";
import { feeds } from "./feed.js";
import { percent } from "./words.js";

const TRIES = 100;
const lastScores = new Map(); // by sender

export function startCompose() {
  onSubmit(byId("compose"), async (message) => {
    const { addresses } = feeds.settings.value ?? (await get("settings"));
    // Without a Message-ID of its own, a second copy would count as a retry of the first.
    const message_id = `<${crypto.getRandomValues(new Uint32Array(3)).join(".")}@example.org>`;
    const { id } = await post("messages", { ...message, to: addresses[0], message_id });
    const { score } = await decision(id);
    feeds.mail.hurry();
    feeds.pages.hurry();
    const before = lastScores.get(message.from);
    lastScores.set(message.from, score);
    return before === undefined
      ? `It scored ${percent(score)}. Mark it Wanted or Not wanted below, then send it again.`
      : `It scored ${percent(score)}. The last from this sender scored ${percent(before)}.`;
  });
}

async function decision(id) {
  for (let tries = 0; tries < TRIES; tries++) {
    await new Promise((resume) => setTimeout(resume, 200));
    try {
      return await get(`decisions/${id}`);
    } catch (problem) {
      if (problem.status !== 404) throw problem;
    }
  }
  throw new Error("It was sent, but has no score yet. Look for it in the list.");
}
