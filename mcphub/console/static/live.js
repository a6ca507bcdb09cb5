/** The hub's state, kept current. Events: "state", "revision" (settings or tools) and "counts". */

import { get, session } from "./api.js";

const RETRY_MS = 1000;
export const SAMPLES = 60;

class Live extends EventTarget {
  state = null;
  connected = true;
  totals = null;
  /** One for each of the last seconds. */
  samples = [];

  on(topic, listener, signal) {
    this.addEventListener(topic, () => listener(), { signal });
  }

  connect(state) {
    this.state ??= state;
    const address = `${location.origin.replace("http", "ws")}/api/live`;
    const socket = new WebSocket(address, ["mcphub-console", session.token]);
    socket.onmessage = ({ data }) => this.#hear(JSON.parse(data));
    socket.onclose = () => {
      this.connected = false;
      this.totals = null;
      this.state = { ...this.state, approvals: [] };
      this.dispatchEvent(new Event("state"));
      this.#retry();
    };
  }

  async #retry() {
    try {
      const state = await get("state");
      setTimeout(() => this.connect(state), RETRY_MS);
    } catch (error) {
      if (error.status !== 401) return setTimeout(() => this.#retry(), RETRY_MS);
      location.reload();
    }
  }

  #hear({ state, counts }) {
    if (counts) return this.#count(counts);
    const revised = state.revision !== this.state.revision;
    this.state = state;
    this.connected = true;
    this.dispatchEvent(new Event("state"));
    if (revised) this.dispatchEvent(new Event("revision"));
  }

  #count(now) {
    const then = this.totals;
    if (then) {
      const calls = now.calls - then.calls;
      const seconds = now.time - then.time;
      this.samples = this.samples.slice(1 - SAMPLES);
      this.samples.push({
        calls: calls / seconds,
        errors: (now.errors - then.errors) / seconds,
        latency: calls ? (now.seconds - then.seconds) / calls : 0,
      });
    }
    this.totals = now;
    this.dispatchEvent(new Event("counts"));
  }
}

export const live = new Live();

/**
 * Run `draw` now, and again whenever the settings or the tools change, never twice at once.
 * Gives a function that asks for one more run.
 */
export async function follow(draw, signal) {
  let last = Promise.resolve();
  let queued = null;
  const again = () => {
    queued ??= last.then(() => {
      queued = null;
      return draw();
    });
    last = queued.catch(() => {}); // The status bar tells of a hub that is gone.
    return queued;
  };
  live.on("revision", again, signal);
  await again();
  return again;
}

/** Run `work` every so often while the page can be seen. */
export function poll(work, milliseconds, signal) {
  setTimeout(async () => {
    if (signal.aborted) return;
    if (!document.hidden && live.connected) await work().catch(() => {});
    poll(work, milliseconds, signal);
  }, milliseconds);
}
