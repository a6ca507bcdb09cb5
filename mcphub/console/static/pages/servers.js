import { get, post, stream } from "../api.js";
import { follow } from "../live.js";
import { catalogue } from "../parts/catalogue.js";
import { confirm, dialog } from "../parts/dialog.js";
import { diff } from "../parts/diff.js";
import { fill, h } from "../parts/dom.js";
import { count, visible } from "../parts/format.js";
import {
  attempt,
  badge,
  button,
  card,
  empty,
  field,
  link,
  notice,
  stateBadge,
  submit,
  toast,
} from "../parts/widgets.js";

export async function show(page, signal) {
  const installed = h("div");
  const offers = catalogue(() => reload());
  const reload = await follow(async () => {
    try {
      const servers = await get("servers");
      const none = empty(
        "servers",
        "No servers yet",
        "Install one from the catalogue, or add your own.",
      );
      fill(
        installed,
        servers.length
          ? h(
              "ul.rows",
              servers.map((each) => row(each, () => reload())),
            )
          : none,
      );
      offers.mark(servers);
    } catch (error) {
      fill(installed, notice("bad", error.message));
    }
  }, signal);
  fill(page, card("Installed", null, installed), offers.element);
  await offers.load();
}

function row(server, reload) {
  const { name, target, docs, disabled, state, problem, output, tools, keys, signsIn, held } =
    server;
  const act = (path, body) => post(`servers/${path}`, { name, ...body }).finally(reload);
  const small = (label, work) => button(label, work, ".small", `${label} ${name}`);
  const uninstall = () =>
    confirm(
      `Uninstall ${name}?`,
      "Its tools leave the hub, and its keys and login are forgotten.",
      "Uninstall",
      () => act("remove"),
    );
  const changes = held.map(({ tool, diff: text, fingerprint }) =>
    h(
      "div.stack.held",
      h(
        "div.line",
        h(
          "p.grow",
          h("strong", visible(tool)),
          " has changed, and is held back until you accept it.",
        ),
        small("Accept", () => act("accept", { fingerprint })),
      ),
      diff(text),
    ),
  );
  return h(
    "li.server",
    { ariaLabel: `Server ${name}` },
    h(
      "div.line",
      h(
        "div.badges.grow",
        h("strong", name),
        disabled ? badge("disabled") : stateBadge(state),
        h("small", count(tools, "tool"), docs && [" · ", link(docs, "Documentation")]),
      ),
      h(
        "div.actions",
        keys.length > 0 &&
          small("API keys", () => editKeys(server, (values) => act("keys", { values }))),
        signsIn && small("Sign in", () => signIn(name).then(reload)),
        small(disabled ? "Enable" : "Disable", () => act("enable", { enabled: disabled })),
        small("Uninstall", uninstall),
      ),
    ),
    h("code.muted", visible(target)),
    problem ? trouble(server) : null,
    problem && output.length
      ? h("details", h("summary", "What it printed"), h("pre", visible(output.join("\n"))))
      : null,
    changes,
  );
}

/** The hub's own advice names commands. Here a button does the same. */
function trouble({ name, problem, missing }) {
  if (missing.length) return notice("warn", `It needs ${missing.join(", ")}: press API keys.`);
  if (problem.startsWith("needs a login"))
    return notice("warn", "It needs a login: press Sign in.");
  return notice("bad", visible(`${name} ${problem}.`));
}

function editKeys({ name, keys, missing }, save) {
  const inputs = keys.map((key) => {
    const required = missing.includes(key);
    const placeholder = required ? "" : "Set. Type to replace it";
    return h("input", {
      name: key,
      type: "password",
      autocomplete: "new-password",
      required,
      placeholder,
    });
  });
  const onsubmit = attempt(async () => {
    await save(
      Object.fromEntries(
        inputs.filter(({ value }) => value).map((each) => [each.name, each.value]),
      ),
    );
    made.close();
    toast("Saved.");
  });
  const fields = inputs.map((input) => field(input.name, input));
  const form = h("form.stack", { onsubmit }, fields, h("div.actions", submit("Save")));
  const made = dialog(
    `API keys for ${name}`,
    h("p.muted", "Keys are kept apart from config.json, and never shown again."),
    form,
  );
}

async function signIn(name) {
  const closing = new AbortController();
  const body = h("div.stack", h("p.muted", "Asking the server where to sign in…"));
  const made = dialog(`Sign in to ${name}`, body);
  made.onclose = () => closing.abort();
  try {
    for await (const { visit } of stream("servers/login", { name }, closing.signal)) {
      const go = link(visit, `Continue at ${new URL(visit).host}`);
      go?.classList.add("button", "primary");
      const advice = "Approve there, in a browser on the hub's machine. This closes when you have.";
      fill(body, h("p.muted", advice), h("div.actions", go));
    }
    made.close();
    toast(`Signed in to ${name}.`);
  } catch (error) {
    fill(body, notice("bad", error.message));
  }
}
