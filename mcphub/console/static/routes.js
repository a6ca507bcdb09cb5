/** Each is a module in pages/ with `show(page, signal)`. The signal fires when it is left. */
export const PAGES = {
  overview: ["Overview", "How the hub is doing, and how to connect to it."],
  tools: ["Tools", "Choose what models can use, and what needs your approval."],
  servers: ["Servers", "Third-party MCP servers, served through this hub."],
  permissions: ["Permissions", "What plugins may do. A tool that lacks one is not listed."],
  sandbox: ["Sandbox", "The folders that tools can reach, and what stays out of bounds in them."],
  changes: ["Changes", "Every file change that a tool has made. Each can be undone."],
  chat: ["Chat", "Talk to a model that uses your tools."],
  logs: ["Logs", "What the hub is doing, as it happens."],
  configuration: ["Configuration", "Saved to config.json, and applied at once."],
};

export function current() {
  const name = location.hash.slice(2);
  return Object.hasOwn(PAGES, name) ? name : "overview";
}
