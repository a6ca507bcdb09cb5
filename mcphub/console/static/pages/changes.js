import { get, post } from "../api.js";
import { poll } from "../live.js";
import { preview, step } from "../parts/diff.js";
import { fill, h } from "../parts/dom.js";
import { moment, number } from "../parts/format.js";
import { icon } from "../parts/icons.js";
import { badge, button, empty, notice, toast } from "../parts/widgets.js";

export async function show(page, signal) {
  const list = h("ul.rows");
  const pager = h("div.actions");
  /** The change that each page turned to starts after. */
  const turned = [];
  let rows = new Map();
  let drawn = "";

  const turn = async (move) => {
    move();
    await load();
    page.parentElement.scrollIntoView();
  };

  const undo = async ({ change }) => {
    const done = await post("changes/undo", { change });
    toast(`Undid ${change}, as change ${done.change}.`);
    await load();
  };

  const load = async () => {
    const before = turned.at(-1);
    const { changes, more } = await get("changes", before ? { before } : {});
    const seen = JSON.stringify([before, changes]);
    if (before !== turned.at(-1) || seen === drawn) return;
    drawn = seen;
    // A row that is still the same is kept, and with it its open diff.
    const kept = rows;
    rows = new Map();
    for (const change of changes) {
      const key = JSON.stringify(change);
      rows.set(key, kept.get(key) ?? row(change, undo));
    }
    const advice = "When a tool writes, moves or deletes a file, the change shows up here.";
    fill(
      list,
      rows.size ? [...rows.values()] : h("li", empty("changes", "No changes yet", advice)),
    );
    fill(
      pager,
      turned.length > 0 && button("Newer", () => turn(() => turned.pop()), "", "newer"),
      more && button("Older", () => turn(() => turned.push(changes.at(-1).change)), "", "older"),
    );
  };

  await load();
  // New rows would move the button that a person is about to press.
  poll(async () => list.querySelector("button:hover") || load(), 1000, signal);
  fill(page, h("section.card", list), pager);
}

function row(change, undo) {
  const {
    change: id,
    tool,
    title,
    client,
    time,
    undoes,
    undone_by: undoneBy,
    plan = [],
    steps,
  } = change;
  const main = plan.find(({ action }) => action !== "mkdir") ?? plan[0];
  const body = h("div.stack");
  const ontoggle = async () => {
    if (body.hasChildNodes()) return;
    const failed = (error) => notice("bad", error.message);
    fill(body, await get("changes/detail", { change: id }).then(preview, failed));
  };
  const summary = h(
    "summary",
    { key: undoneBy && id }, // It inherits the focus from the button that has gone.
    h(
      "div",
      h(
        "div.what",
        main ? step(main) : tool,
        steps > 1 && h("span.muted", ` and ${number(steps - 1)} more`),
      ),
      h(
        "small",
        [id, undoes ? `undo of ${undoes}` : (title ?? tool), client, moment(time)].join(" · "),
      ),
    ),
  );
  const action = undoneBy
    ? badge(`undone by ${undoneBy}`)
    : button([icon("undo"), "Undo"], () => undo(change), ".small", id);
  return h(
    undoneBy ? "li.change.undone" : "li.change",
    { ariaLabel: `Change ${id}` },
    h("details", { ontoggle }, summary, body),
    action,
  );
}
