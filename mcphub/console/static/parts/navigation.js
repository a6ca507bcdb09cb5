/** The sidebar's links and switches. */

import { session } from "../api.js";
import { current, PAGES } from "../routes.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";

const THEMES = { auto: "light", light: "dark", dark: "auto" };

export const nav = h("nav", { ariaLabel: "Pages" });

export function drawNav() {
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
