// Line icons on a grid of 24.

const SVG = "http://www.w3.org/2000/svg";
const PATHS = {
  alert: "M12 4 3 20h18zM12 10v4M12 17v.1",
  ask: "M4 5h16v11h-9l-4 4v-4H4zM9 10.5h.1M12 10.5h.1M15 10.5h.1",
  check: "M5 13l4 4L19 7",
  close: "M7 7l10 10M17 7 7 17",
  copy: "M9 9h11v11H9zM15 5V4H4v11h1",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  eye: "M2 12c3-5 6-7 10-7s7 2 10 7c-3 5-6 7-10 7s-7-2-10-7zM12 9a3 3 0 1 0 0 6 3 3 0 0 0 0-6z",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  moon: "M20 14.5A8.5 8.5 0 1 1 9.5 4 7.5 7.5 0 0 0 20 14.5z",
  note: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 11v5M12 8v.1",
  plus: "M12 6v12M6 12h12",
  refresh: "M19 8a8 8 0 1 0 1 5M20 3v5h-5",
  table: "M4 5h16v14H4zM4 10h16M10 10v9",
};

export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
  return svg;
}
