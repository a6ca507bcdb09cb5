import { get } from "../api.js";
import { poll } from "../live.js";
import { fill, h } from "../parts/dom.js";
import { count, number, pairs, visible } from "../parts/format.js";
import { button, empty, search, select } from "../parts/widgets.js";

const MOST_KEPT = 10_000;
const MOST_SHOWN = 200;
const LEVELS = ["debug", "info", "warning", "error", "critical"];
const CLOCK = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });

export async function show(page, signal) {
  let events = [];
  let after = 0;
  let missed = 0;
  let paused = false;
  let behind = false;
  const lines = h("div.lines");
  const view = h("div.view", { role: "log", ariaLive: "off", tabIndex: 0 }, lines);
  const footer = h("small");
  const query = search("Filter", () => draw());
  const levels = [
    ["debug", "All levels"],
    ["info", "Info and up"],
    ["warning", "Warnings and up"],
    ["error", "Errors"],
  ];
  const level = select(levels, "debug", { ariaLabel: "Level", onchange: () => draw() });

  const matching = () => {
    const words = query.value.toLowerCase().split(/\s+/).filter(Boolean);
    const wanted = LEVELS.slice(LEVELS.indexOf(level.value));
    return events.filter(
      (each) =>
        wanted.includes(each.level) && words.every((word) => searchText(each).includes(word)),
    );
  };

  const draw = () => {
    const found = matching();
    behind = false;
    const none = events.length
      ? empty("search", "No line matches", "Change the filter or the level.")
      : empty("logs", "Nothing yet", "New lines show up here as they are logged.");
    fill(lines, found.length ? found.slice(-MOST_SHOWN).map(line) : none);

    fill(
      footer,
      found.length > MOST_SHOWN && `The last ${MOST_SHOWN} of `,
      `${count(found.length, "line")}.`,
      missed > 0 && ` ${number(missed)} more are only in the log file.`,
      paused && " Paused.",
    );
  };

  const load = async () => {
    const news = await get("logs", { after });
    if (paused || (after && news.count === after)) return;
    after = news.count;
    missed += news.missed + Math.max(0, events.length + news.events.length - MOST_KEPT);
    events = [...events, ...news.events].slice(-MOST_KEPT);
    behind = true;
  };

  /** New lines would take away those that a person has scrolled back to, or selected. */
  const update = async () => {
    await load();
    const selection = getSelection();
    const selecting = !selection.isCollapsed && view.contains(selection.anchorNode);
    if (behind && view.scrollTop > -40 && !selecting) draw();
  };

  const pause = button("Pause", () => {
    paused = !paused;
    pause.textContent = paused ? "Resume" : "Pause";
    draw();
  });
  const clear = button("Clear", () => {
    events = [];
    missed = 0;
    draw();
  });
  const save = button("Export", () => {
    const file = new Blob(matching().map((each) => `${JSON.stringify(each)}\n`));
    const href = URL.createObjectURL(file);
    h("a", { href, download: "mcphub-log.jsonl" }).click();
    URL.revokeObjectURL(href);
  });

  fill(page, h("div.toolbar", query, level, pause, clear, save), view, footer);
  await update();
  poll(async () => paused || update(), 1000, signal);
}

const fields = ({ timestamp: _time, level: _level, event: _name, ...rest }) => pairs(rest);

const searchText = (each) => `${each.level} ${each.event} ${fields(each)}`.toLowerCase();

function line(each) {
  return h(
    `div.${each.level}${each.outcome && each.outcome !== "ok" ? ".failed" : ""}`,
    h("time", CLOCK.format(new Date(each.timestamp))),
    h("span.level", each.level),
    h("span", h("b", each.event), "  ", visible(fields(each))),
  );
}
