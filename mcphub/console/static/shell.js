/** The frame around the pages: sidebar, waiting approvals and status bar. */

import { live } from "./live.js";
import { approvals } from "./parts/approvals.js";
import { fill, h } from "./parts/dom.js";
import { drawNav, nav } from "./parts/navigation.js";
import { banners, drawStatus, status } from "./parts/status.js";
import { button, empty, iconButton, toasts } from "./parts/widgets.js";
import { current, PAGES } from "./routes.js";

const content = h("div.content");
const main = h("main", { tabIndex: -1 }, banners, approvals(), content);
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
