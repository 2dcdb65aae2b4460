// Signing in, and moving between the views.

import { session } from "./api.js";
import { startBudget } from "./budget.js";
import { startCompose } from "./compose.js";
import { startConnections } from "./connections.js";
import { byId, onSubmit } from "./dom.js";
import { feeds } from "./feed.js";
import { startFilters } from "./filters.js";
import { startLearning } from "./learning.js";
import { startMail } from "./mail.js";
import { startPager } from "./pager.js";
import { startSettings } from "./settings.js";

const all = (selector) => [...document.querySelectorAll(selector)];
const looksLikeToken = (text) => /^[!-~]+$/.test(text); // anything else can't go in a header

/** A browser sends no fragment to any server. It is wiped here, so it is not copied or shared. */
function takeTokenFromLink() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  if (!fragment.has("token")) return false;
  history.replaceState(null, "", location.pathname);
  const token = fragment.get("token");
  if (looksLikeToken(token)) session.begin(token, { demo: fragment.has("demo") });
  return true;
}

function askForToken() {
  const form = byId("sign-in");
  form.hidden = false;
  const output = form.querySelector("output");
  output.dataset.state = "failed";
  output.textContent = session.read("reason");
  onSubmit(form, ({ token, remember }) => {
    if (!looksLikeToken(token.trim())) throw new Error("A token is one word that starts with ev_.");
    session.begin(token.trim(), { remember });
    location.reload();
  });
}

function showView() {
  const links = all("nav a");
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) link.ariaCurrent = link === current ? "page" : null;
  for (const view of all("[data-view]")) view.hidden = `#${view.dataset.view}` !== current.hash;
}

function open() {
  const shown = session.read("demo") ? "[data-signed-in], [data-demo]" : "[data-signed-in]";
  for (const element of all(shown)) element.hidden = false;
  byId("sign-out").addEventListener("click", () => session.end());
  feeds.settings.watch(({ addresses }) => (byId("user").textContent = addresses[0]));
  startPager();
  startMail();
  startCompose();
  startLearning();
  startBudget();
  startFilters();
  startSettings();
  startConnections();
  showView();
  for (const feed of Object.values(feeds)) feed.start();
  addEventListener("hashchange", () => {
    showView();
    for (const feed of Object.values(feeds)) feed.refresh();
  });
}

takeTokenFromLink();
addEventListener("hashchange", () => takeTokenFromLink() && location.reload());
if (session.read("token")) open();
else askForToken();
