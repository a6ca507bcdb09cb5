/** The open chat outlives the page, so that a turn goes on while other pages are looked at. */

import { get, post, stream } from "../api.js";
import { follow } from "../live.js";
import { confirm } from "../parts/dialog.js";
import { fill, h } from "../parts/dom.js";
import { moment } from "../parts/format.js";
import { icon } from "../parts/icons.js";
import { runOperation } from "../parts/operations.js";
import { Transcript } from "../parts/transcript.js";
import { attempt, button, empty, iconButton, toast } from "../parts/widgets.js";

const MOST_LISTED = 200;

const side = h("section.card.chats", { ariaLabel: "Chats and operations" });
const talk = h("section.card.talk");
const text = h("textarea", {
  rows: 1,
  ariaLabel: "Message",
  placeholder: "Ask, or say what to do",
  required: true,
});
const tray = h("div.line");
const composer = h("form.composer", { onsubmit: submitted }, text, tray);
let chat = { id: null, transcript: new Transcript(), turn: null };
let model = {};
/** Of several chats that are loading, the one asked for last is shown. */
let openings = 0;

text.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  composer.requestSubmit();
};

export async function show(page, signal) {
  await drawSide();
  await follow(async () => {
    ({ model } = await get("settings"));
    draw();
  }, signal);
  fill(page, side, talk);
  scrollToEnd();
}

function scrollToEnd() {
  const { element } = chat.transcript;
  element.scrollTop = element.scrollHeight;
}

function draw() {
  const { transcript, turn } = chat;
  const shown = transcript.element.hasChildNodes() ? transcript.element : welcome();
  if (talk.firstChild !== shown) fill(talk, shown, composer);
  text.disabled = Boolean(model.problem);
  const send = h(
    "button.button.primary",
    { type: "submit", key: "go", disabled: text.disabled },
    "Send",
  );
  fill(
    tray,
    h(
      "small.grow",
      turn ? "Working…" : (model.name ?? h("a", { href: "#/configuration" }, "No model is set")),
    ),
    !turn && transcript.standing.size > 0 && button([icon("undo"), "Undo last changes"], undo),
    turn ? button([icon("stop"), "Stop"], () => turn.abort(), "", "go") : send,
  );
}

function welcome() {
  if (!model.problem) {
    return empty(
      "chat",
      "What shall we do?",
      "The model can use the enabled tools. You can undo whatever it changes in your files.",
    );
  }
  const advice = model.llm.provider
    ? model.problem
    : "Pick a hosted provider, or a model on this machine.";
  const choose = h("a.button.primary", { href: "#/configuration" }, "Choose a model");
  return empty("chat", "The chat needs a model", advice, choose);
}

async function drawSide() {
  const [chats, operations] = await Promise.all([get("chats"), get("operations")]);
  const entries = chats.slice(0, MOST_LISTED).map(({ id, title, updated }) => {
    const properties = {
      key: id,
      title: `${title}\n${moment(updated)}`,
      ariaCurrent: id === chat.id ? "true" : null,
    };
    const entry = h("button.entry", { ...properties, onclick: attempt(() => open(id)) }, title);
    return h(
      "li",
      entry,
      iconButton("close", `Delete ${title}`, () => remove(id, title)),
    );
  });
  const saved = operations.map((each) =>
    h("li", h("button.entry", { onclick: () => runOperation(each) }, each.name)),
  );
  fill(
    side,
    button([icon("plus"), "New chat"], () => open(null), "", "new"),
    h("div", h("h3", "Operations"), saved.length ? h("ul", saved) : h("small", "None saved yet.")),
    h("div", h("h3", "Chats"), entries.length ? h("ul", entries) : h("small", "None yet.")),
  );
}

async function open(id) {
  const opening = ++openings;
  const messages = id ? await get("chats/messages", { chat: id }) : [];
  if (opening !== openings) return;
  if (chat.turn) throw new Error("The model is still working. Wait for it, or press Stop.");
  const transcript = new Transcript();
  for (const message of messages) transcript.add(message);
  transcript.finish();
  chat = { id, transcript, turn: null };
  draw();
  scrollToEnd();
  text.focus();
  await drawSide();
}

function remove(id, title) {
  confirm(
    "Delete this chat?",
    `“${title}” is removed for good. Its file changes stay.`,
    "Delete",
    async () => {
      await post("chats/delete", { chat: id });
      await (id === chat.id ? open(null) : drawSide());
    },
  );
}

async function undo() {
  const changes = await post("chats/undo", { chat: chat.id }).finally(() => open(chat.id));
  toast(`Undid ${changes.join(", ")}.`);
}

async function submitted(event) {
  event.preventDefault();
  const said = text.value.trim();
  const { transcript } = chat;
  if (chat.turn || !said) return;
  text.value = "";
  chat.turn = new AbortController();
  transcript.add({ type: "user", text: said });
  draw();
  let heard = false;
  try {
    for await (const each of stream(
      "chats/send",
      { text: said, chat: chat.id },
      chat.turn.signal,
    )) {
      heard = true;
      if (each.type === "chat") chat.id = each.id;
      else transcript.add(each);
    }
  } catch (error) {
    const stopped = error.name === "AbortError";
    transcript.add(
      stopped ? { type: "notice", text: "Stopped." } : { type: "error", text: error.message },
    );
    if (!heard) text.value ||= said;
  }
  transcript.finish();
  chat.turn = null;
  draw();
  await drawSide();
}
