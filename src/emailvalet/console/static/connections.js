// Where pages go, and where mail comes from.

import { call, post } from "./api.js";
import { action, byId, drawList, h, onSubmit } from "./dom.js";
import { feeds } from "./feed.js";
import { when } from "./words.js";

const NO_ACCOUNT = "No account is watched. Add one below, or send mail in by REST or SMTP.";
const NO_DEVICE = "No device yet, so pages come to the pager on this page.";

export function startConnections() {
  feeds.devices.watch((devices) => drawList("devices", devices, describeDevice, NO_DEVICE));
  feeds.accounts.watch((accounts) => drawList("accounts", accounts, describeAccount, NO_ACCOUNT));
  onSubmit(byId("new-device"), addDevice);
  onSubmit(byId("new-account"), addAccount);
}

function thing(name, health, isWell, buttons) {
  const output = h("output");
  const about = h("p", h("bdi", name), h(`small.${isWell ? "well" : "unwell"}`, health));
  return h("li", about, h("div.choices", { role: "group", "aria-label": name }, buttons(output)), output);
}

/** A button that deletes something, once the user has confirmed it. */
export function removal(name, path, refresh, output) {
  return action("Remove", output, async () => {
    if (!confirm(`Remove ${name}?`)) return;
    await call("DELETE", path);
    await refresh();
  });
}

function describeDevice({ id, kind, address, rows, columns, daily_cap, enabled }) {
  const size = `${rows} × ${columns}` + (daily_cap ? `, at most ${daily_cap} pages a day` : "");
  if (kind === "console") return thing("The pager on this page", size, true, () => []);
  const name = `${kind}: ${address}`;
  const health = enabled ? size : "Switched off after failures. A test page that arrives switches it on.";
  const test = async () => {
    await post(`devices/${id}/test`);
    await feeds.devices.refresh();
    return "The test page was delivered.";
  };
  return thing(name, health, enabled, (output) => [
    action("Send a test page", output, test, { "data-key": id }),
    removal(name, `devices/${id}`, () => feeds.devices.refresh(), output),
  ]);
}

function describeAccount({ id, host, username, checked, problem }) {
  const name = `${username} at ${host}`;
  const health = problem
    ? `Not working since ${when(checked)}: ${problem}`
    : `Working, as of ${when(checked)}`;
  return thing(name, health, !problem, (output) => [
    removal(name, `mail-accounts/${id}`, () => feeds.accounts.refresh(), output),
  ]);
}

async function addDevice(device) {
  const added = await post("devices", device);
  const facts = added.pages_url
    ? { "Subscribe to": added.pages_url, "Type replies into": added.replies_url }
    : { "Device id": added.id, "Signing secret": added.secret };
  const terms = Object.entries(facts).flatMap(([name, value]) => [h("dt", name), h("dd", value)]);
  byId("device-secrets").replaceChildren(...terms);
  byId("new-device").reset();
  await feeds.devices.refresh();
  return "Added. Copy these now: they are shown only once.";
}

async function addAccount({ port, starttls, ...login }) {
  await post("mail-accounts", { ...login, port: Number(port), starttls: Boolean(starttls) });
  byId("new-account").reset();
  await feeds.accounts.refresh();
  return "The login works. New mail will appear here.";
}
