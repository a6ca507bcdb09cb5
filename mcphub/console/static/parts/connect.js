/** What to run, or paste, to set each AI client up. */

import { live } from "../live.js";
import { fill, h } from "./dom.js";
import { card, copyable, select } from "./widgets.js";

export function connect(clients) {
  const shown = h("div.stack");
  const draw = (index) => {
    const { overHttp, command, file, snippet } = clients[index];
    const way = (label, text) => h("div.field", h("small", label), copyable(text));
    fill(
      shown,
      overHttp && way("To use this running hub:", overHttp),
      way("To have it start a hub of its own when it needs one:", command),
      h("details", h("summary", "Or edit its settings by hand"), way(file, snippet)),
    );
  };
  const names = clients.map(({ title }, index) => [index, title]);
  const choice = select(names, 0, { ariaLabel: "Client", onchange: () => draw(choice.value) });
  draw(0);
  return card("Connect a client", `MCP is served at ${live.state.url}/mcp`, choice, shown);
}
