import { svg } from "./dom.js";

const PATHS = {
  overview: "M4 4h7v9H4zM15 4h5v5h-5zM15 13h5v7h-5zM4 17h7v3H4z",
  tools:
    "M4 7h9m4 0h3M4 17h3m4 0h9M13 7a2 2 0 1 0 4 0 2 2 0 0 0-4 0M7 17a2 2 0 1 0 4 0 2 2 0 0 0-4 0",
  servers: "M4 4h16v6H4zM4 14h16v6H4zM8 7h.01M8 17h.01",
  permissions: "M12 3l8 3v6c0 4-3 7-8 9-5-2-8-5-8-9V6zM9 12l2 2 4-4",
  sandbox: "M3 6h6l2 2h10v11H3z",
  changes: "M4 12a8 8 0 1 0 2.5-5.8L4 8.5M4 4v4.5h4.5M12 8v4l3 2",
  chat: "M4 5h16v11h-9l-4 4v-4H4z",
  logs: "M5 6h14M5 10h9M5 14h14M5 18h7",
  configuration: "M12 3l7.8 4.5v9L12 21l-7.8-4.5v-9zM9 12a3 3 0 1 0 6 0 3 3 0 0 0-6 0",
  theme: "M4 12a8 8 0 1 0 16 0 8 8 0 0 0-16 0M12 4v16M12 9l4-3.5M12 14l7-6M12 19l8-7",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M9 12h10",
  collapse: "M4 5h16v14H4zM9 5v14",
  menu: "M4 7h16M4 12h16M4 17h16",
  start: "M8 5l11 7-11 7z",
  stop: "M7 7h10v10H7z",
  close: "M6 6l12 12M18 6L6 18",
  check: "M5 13l4 4L19 7",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  undo: "M9 5L4 10l5 5M4 10h11a4.5 4.5 0 0 1 0 9h-3",
  warning: "M12 4l9 16H3zM12 10v4M12 17h.01",
  search: "M4 11a7 7 0 1 0 14 0 7 7 0 0 0-14 0M16 16l4 4",
  plus: "M12 5v14M5 12h14",
};

export function icon(name) {
  const attributes = { class: `icon icon-${name}`, viewBox: "0 0 24 24", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: PATHS[name] }));
}
