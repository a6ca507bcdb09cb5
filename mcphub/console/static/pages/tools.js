import { get, post, saveSetting } from "../api.js";
import { follow, live } from "../live.js";
import { dialog } from "../parts/dialog.js";
import { fill, h } from "../parts/dom.js";
import { schemaForm } from "../parts/form.js";
import { count, number, PERMISSIONS, visible } from "../parts/format.js";
import { toolResult } from "../parts/result.js";
import {
  attempt,
  badge,
  button,
  card,
  empty,
  search,
  segments,
  submit,
  toast,
} from "../parts/widgets.js";

const PAGE = 60;
const BYTES_A_TOKEN = 4;

export async function show(page, signal) {
  const columns = h("div.columns");
  const most = { Available: PAGE, Enabled: PAGE };
  const query = search("Search tools", () => draw());
  let tools = [];

  const choose = async ({ name }, mode) => {
    await saveSetting(["tools", name], mode);
    await reload();
    toast(mode === "ask" ? `${name} now asks first.` : `${name} is ${mode}.`);
  };

  const column = (title, summary, all, advice) => {
    const words = query.value.toLowerCase().split(/\s+/);
    const found = all.filter(({ text }) => words.every((word) => text.includes(word)));
    const groups = [...Map.groupBy(found.slice(0, most[title]), (tool) => tool.category)];
    const more = () => {
      most[title] += PAGE;
      draw();
    };
    return card(
      title,
      summary,
      groups.map(([name, members]) => [
        h("h3", name),
        h(
          "ul.rows",
          members.map((tool) => row(tool, choose)),
        ),
      ]),
      found.length > most[title] &&
        button(`Show more (${number(found.length - most[title])} left)`, more, "", title),
      !found.length &&
        (all.length
          ? empty("search", "No match", "Try fewer words.")
          : empty("tools", "None", advice)),
    );
  };

  const draw = () => {
    if (!tools.length) {
      const advice = "Start the hub, install a plugin, or add a server.";
      return fill(columns, empty("tools", "No tools", advice));
    }
    const idle = tools.filter((tool) => tool.unavailable);
    const enabled = tools.filter((tool) => !tool.unavailable);
    const size = tokens(enabled.reduce((sum, tool) => sum + tool.bytes, 0));
    fill(
      columns,
      column(
        "Available",
        `${count(idle.length, "tool")} that models cannot see.`,
        idle,
        "A tool that you turn off moves here.",
      ),
      column(
        "Enabled",
        `${count(enabled.length, "tool")}, taking ${size} of a model's context.`,
        enabled,
        "A tool that you turn on moves here.",
      ),
    );
  };

  const reload = await follow(async () => {
    tools = (await get("tools")).sort((one, other) => one.category.localeCompare(other.category));
    for (const tool of tools) {
      tool.text = [tool.name, tool.description, tool.category, tool.source].join(" ").toLowerCase();
    }
    draw();
  }, signal);
  fill(page, query, columns);
}

const tokens = (bytes) => `about ${number(bytes / BYTES_A_TOKEN)} tokens`;

/** Why a tool that is not off is still not served, with a link to the page that mends it. */
function obstacle({ needs, held, unavailable }) {
  const missing = needs.filter((flag) => !live.state.allowed.includes(flag));
  const names = missing.map((flag) => `“${PERMISSIONS[flag][0]}”`).join(" and ");
  const to = (page, title) => h("a", { href: `#/${page}` }, title);
  if (held)
    return ["Its definition has changed. Review that under ", to("servers", "Servers"), "."];
  if (names) return [`Needs ${names}. Allow it under `, to("permissions", "Permissions"), "."];
  if (!unavailable.includes("llm.provider")) return unavailable;
  return ["Needs a model. Choose one under ", to("configuration", "Configuration"), "."];
}

function row(tool, choose) {
  const { name, mode, unavailable } = tool;
  return h(
    "li.tool",
    { ariaLabel: name },
    h(
      "div.line",
      h("code.name.grow", name),
      !unavailable && button("Try", () => tryTool(tool), ".small", `try ${name}`),
      segments(`Mode of ${name}`, ["on", "ask", "off"], mode, (chosen) => choose(tool, chosen)),
    ),
    h("p.description", visible(tool.description)),
    unavailable && mode !== "off" ? h("p.reason", obstacle(tool)) : null,
    h(
      "div.badges",
      tool.needs.map((flag) => badge(PERMISSIONS[flag][0])),
      h(
        "small",
        { title: `${number(tool.bytes)} bytes` },
        `${tool.source} · ${tokens(tool.bytes)}`,
      ),
    ),
  );
}

async function tryTool({ name, description }) {
  const form = schemaForm(await get("tools/schema", { name }));
  const result = h("div.stack", { role: "status", ariaLabel: "Result" });
  const closing = new AbortController();
  const onsubmit = attempt(async () => {
    const given = form.read();
    fill(result);
    fill(result, toolResult(await post("tools/call", { name, arguments: given }, closing.signal)));
    result.scrollIntoView({ block: "nearest" });
  });
  const body = h("form.stack", { onsubmit }, form.element, h("div.actions", submit("Run")));
  dialog(`Try ${name}`, h("p.muted.prose", visible(description)), body, result).onclose = () =>
    closing.abort();
}
