export const number = (value, digits = 0) =>
  value.toLocaleString("en", { maximumFractionDigits: digits });

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const duration = (seconds) =>
  seconds < 1 ? `${number(seconds * 1000, seconds < 0.01 ? 2 : 0)} ms` : `${number(seconds, 1)} s`;

const MOMENT = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });
export const moment = (time) => MOMENT.format(new Date(time));

export const json = (value) => JSON.stringify(value, null, 2);

/** An object's fields on one line. Anything else is shown as JSON. */
export function pairs(fields) {
  const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  if (fields?.constructor !== Object) return text(fields);
  return Object.entries(fields)
    .map(([name, value]) => `${name}=${text(value)}`)
    .join("  ");
}

/** Text with the characters that could hide or reorder its neighbours spelt out. */
export const visible = (text) =>
  text.replace(
    /(?![\t\n\u200d]|\r\n)[\p{Cc}\p{Cf}]/gu,
    (character) => `\\u{${character.codePointAt(0).toString(16)}}`,
  );

/** Each permission's name for people, and what it lets a plugin do. */
export const PERMISSIONS = {
  allowReadFiles: ["Read files", "Read the contents of files in the roots."],
  allowSearchDirs: ["Search folders", "List folders, and search them by name or content."],
  allowWriteFiles: ["Write files", "Create files and change their contents."],
  allowCreateDirs: ["Create folders", "Make new folders."],
  allowRenameFiles: ["Move files", "Rename files, and move them within the roots."],
  allowModelCalls: ["Call the model", "Send text to the model that you have configured."],
  allowDeleteFiles: ["Delete files", "Delete files and folders. The journal keeps them for undo."],
  allowExec: ["Run programs", "Start other programs. What they do cannot be undone."],
  allowNetworkAccess: ["Use the network", "Connect to other machines, and so send data out."],
};
