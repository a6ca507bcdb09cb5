import { live } from "./live.js";
import { signIn } from "./pages/sign-in.js";
import { showShell } from "./shell.js";

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "auto";

// A link pasted into a tab that is open already changes only the fragment.
addEventListener("hashchange", () => {
  if (/^#(token|ticket)=/.test(location.hash)) location.reload();
});

live.connect(await signIn());
showShell();
