/** The admin API. The token is kept per origin, so no other port of this host can read it. */

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const session = {
  token: sessionStorage.getItem("token") ?? localStorage.getItem("token"),

  keep(token, lasting) {
    this.token = token;
    (lasting ? localStorage : sessionStorage).setItem("token", token);
  },

  forget() {
    this.token = null;
    sessionStorage.removeItem("token");
    localStorage.removeItem("token");
  },
};

async function request(path, options) {
  const headers = { Authorization: `Bearer ${session.token}`, "Content-Type": "application/json" };
  const response = await fetch(`/api/${path}`, { headers, ...options }).catch((error) => {
    if (error.name === "AbortError") throw error;
    throw new ApiError("The hub does not answer. Is 'mcphub serve' still running?", 0);
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  const message = body?.error?.message ?? `The hub failed (${response.status}). See its log.`;
  throw new ApiError(message, response.status);
}

/** A number that JavaScript would round stays as it was written, both ways. */
export function parseJson(text) {
  return JSON.parse(text, (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && context
      ? JSON.rawJSON(context.source)
      : value,
  );
}

async function read(response) {
  const text = await response.text();
  return /\d{16}/.test(text) ? parseJson(text) : JSON.parse(text);
}

export async function get(path, query = {}) {
  return read(await request(`${path}?${new URLSearchParams(query)}`));
}

export async function post(path, body = {}, signal) {
  return read(await request(path, { method: "POST", body: JSON.stringify(body), signal }));
}

/** The events of a route that streams. Its failure is thrown. */
export async function* stream(path, body, signal) {
  const response = await request(path, { method: "POST", body: JSON.stringify(body), signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((each) => each.startsWith("data: "))) {
      const event = parseJson(line.slice(6));
      if (event.type === "error") throw new ApiError(event.text, 400);
      yield event;
    }
  }
}

/** Change one setting. `was` guards a list against an edit made elsewhere. */
export function saveSetting(keys, value, was) {
  return post("settings", { edits: [{ keys, value, was }] });
}
