import { get, post, session } from "../api.js";
import { fill, h } from "../parts/dom.js";
import { copyable, field, notice, submit, toasts } from "../parts/widgets.js";

/** Gives the hub's state once the link, a kept token or the person has signed in. */
export async function signIn() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (given.has("token") || given.has("ticket")) history.replaceState(null, "", "/");
  try {
    if (given.has("ticket")) {
      session.keep((await post("sign-in", { ticket: given.get("ticket") })).token);
    }
    if (given.has("token")) session.keep(given.get("token"));
    return await (session.token ? get("state") : ask());
  } catch (error) {
    return ask(refused(error));
  }
}

function refused(error) {
  if (error.status !== 401) return notice("bad", error.message);
  session.forget();
  return notice("bad", "That link or token is not valid, or no longer is.");
}

function ask(problem) {
  const token = h("input", { type: "password", required: true, autocomplete: "off" });
  const lasting = h("input", { type: "checkbox" });
  const outcome = h("div", { role: "alert" }, problem);
  const form = h(
    "form.card",
    h("div.brand", h("img", { src: "/static/icon.svg", alt: "" }), h("h1", "Sign in to mcphub")),
    h(
      "p.muted",
      "Open the Console link that the hub printed when it started, or paste the token from:",
    ),
    copyable("mcphub token --admin"),
    field("Admin token", token),
    h("label.check", lasting, "Stay signed in with this browser"),
    outcome,
    submit("Sign in"),
  );
  fill(document.body, h("main.sign-in", form), toasts);
  token.focus();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      session.keep(encodeURIComponent(token.value.split("#token=").at(-1).trim()), lasting.checked);
      get("state").then(resolve, (error) => fill(outcome, refused(error)));
    };
  });
}
