// The REST API. The token travels only in the Authorization header.

const SECONDS = 90; // trying an IMAP login or a device can take most of a minute

export const session = {
  read: (name) => sessionStorage.getItem(name) ?? localStorage.getItem(name),

  begin(token, { remember = false, demo = false } = {}) {
    sessionStorage.clear();
    if (remember) localStorage.setItem("token", token);
    else sessionStorage.setItem("token", token);
    if (demo) sessionStorage.setItem("demo", "yes");
  },

  /** Reloading leaves nothing of the user's mail in the page. */
  end(reason = "") {
    localStorage.removeItem("token");
    sessionStorage.clear();
    sessionStorage.setItem("reason", reason);
    location.reload();
  },
};

class Problem extends Error {
  constructor(detail, status) {
    super(detail[0].toUpperCase() + detail.slice(1).replace(/\.?$/, "."));
    this.status = status;
  }
}

export async function call(method, path, body) {
  const headers = { Authorization: `Bearer ${session.read("token")}` };
  if (body !== undefined) headers["Content-Type"] = "application/json";
  const response = await fetch(`v1/${path}`, {
    method,
    headers,
    body: JSON.stringify(body),
    cache: "no-store",
    signal: AbortSignal.timeout(SECONDS * 1000),
  }).catch(() => {
    throw new Problem("the server can’t be reached: check that it is running", 0);
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  if (response.status === 401) session.end("That token is wrong, or has been replaced.");
  const problem = await response.json().catch(() => ({}));
  throw new Problem(problem.detail || `the server answered ${response.status}`, response.status);
}

export const get = (path) => call("GET", path);
export const post = (path, body) => call("POST", path, body);
