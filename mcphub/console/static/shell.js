/** The frame around the pages: sidebar, waiting approvals and status bar. */

import { post, session } from "./api.js";
import { live } from "./live.js";
import { approvals } from "./parts/approvals.js";
import { fill, h } from "./parts/dom.js";
import { count } from "./parts/format.js";
import { icon } from "./parts/icons.js";
import { button, empty, iconButton, notice, toasts } from "./parts/widgets.js";

/** Each is a module in pages/ with `show(page, signal)`. The signal fires when it is left. */
const PAGES = {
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
const THEMES = { auto: "light", light: "dark", dark: "auto" };

const content = h("div.content");
const banners = h("div.banners");
const main = h("main", { tabIndex: -1 }, banners, approvals(), content);
const nav = h("nav", { ariaLabel: "Pages" });
const status = h("footer.status");
let leaving = new AbortController();

export function showShell() {
  const skip = button("Skip to the page", () => main.focus(), ".skip");
  const top = h("header.top", iconButton("menu", "Menu", toggleDrawer), brand());
  const scrim = h("div.scrim", { onclick: toggleDrawer });
  fill(document.body, skip, top, h("aside.sidebar", brand(), nav), scrim, main, status, toasts);
  document.body.className = "shell";
  document.body.classList.toggle("collapsed", localStorage.getItem("collapsed") === "true");
  addEventListener("hashchange", () => route().then(() => main.focus()));
  addEventListener("keydown", ({ key }) => {
    if (key === "Escape") document.body.classList.remove("drawer");
  });
  live.on("state", drawStatus);
  route();
}

function current() {
  const name = location.hash.slice(2);
  return Object.hasOwn(PAGES, name) ? name : "overview";
}

async function route() {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const name = current();
  const [title, summary] = PAGES[name];
  const page = h(`div.page.${name}`);
  document.body.classList.remove("drawer");
  drawNav();
  drawStatus();
  fill(content, h("header.heading", h("h1", title), h("p", summary)), page);
  main.scrollTop = 0;
  try {
    await (await import(`./pages/${name}.js`)).show(page, signal);
  } catch (error) {
    const retry = button("Try again", () => location.reload());
    fill(page, empty("warning", "This page could not be loaded", error.message, retry));
  }
}

function brand() {
  return h("div.brand", h("img", { src: "/static/icon.svg", alt: "" }), h("span", "mcphub"));
}

function toggleDrawer() {
  if (document.body.classList.toggle("drawer")) nav.querySelector("[aria-current]").focus();
}

function drawNav() {
  const { dataset } = document.documentElement;
  const collapsed = document.body.classList.contains("collapsed");
  const links = Object.entries(PAGES).map(([name, [title]]) => {
    const ariaCurrent = name === current() ? "page" : null;
    return h("a", { href: `#/${name}`, title, ariaCurrent }, icon(name), h("span", title));
  });
  const action = (name, title, act) => {
    const onclick = () => {
      act();
      drawNav();
    };
    return h(`button.${name}`, { key: name, title, onclick }, icon(name), h("span", title));
  };
  const theme = action("theme", `Theme: ${dataset.theme}`, () => {
    dataset.theme = THEMES[dataset.theme];
    localStorage.setItem("theme", dataset.theme);
  });
  const leave = action("leave", "Sign out", () => {
    session.forget();
    location.reload();
  });
  const collapse = action("collapse", collapsed ? "Expand" : "Collapse", () => {
    localStorage.setItem("collapsed", document.body.classList.toggle("collapsed"));
  });
  fill(nav, links, h("div.grow"), theme, leave, collapse);
}

function drawStatus() {
  const { running, url, tools, version, restart, approvals: waiting } = live.state;
  const state = live.connected ? (running ? "Running" : "Stopped") : "Disconnected";
  const [label, path] = running ? ["Stop", "stop"] : ["Start", "start"];
  fill(
    status,
    h(`span.state.${state.toLowerCase()}`, { role: "status" }, state),
    h("span.address", url),
    running && h("span", count(tools, "tool")),
    h("span.grow"),
    h("span.version", `mcphub ${version}`),
    live.connected && button([icon(path), label], () => post(path), ".small", "switch"),
  );
  fill(
    banners,
    !live.connected && notice("bad", "The hub does not answer. This page reconnects by itself."),
    state === "Stopped" &&
      notice("warn", "The hub is stopped: no tool is served until you start it."),
    restart.length > 0 &&
      notice("warn", `Restart 'mcphub serve' to use the new ${restart.join(" and ")}.`),
  );
  document.title = `${waiting.length ? `(${waiting.length}) ` : ""}${PAGES[current()][0]} · mcphub`;
}
