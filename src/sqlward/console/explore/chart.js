// A result's chart, with the choice of its type and axes.

import { isDark } from "../theme.js";
import { select } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { load, notes } from "../ui/states.js";
import { ChartViewer } from "../viewer.js";

const TYPES = [
  ["", "Automatic"],
  ["bar", "Bar"],
  ["line", "Line"],
  ["area", "Area"],
  ["scatter", "Scatter"],
  ["pie", "Pie"],
  ["heatmap", "Heat map"],
  ["figure", "Single figure"],
];
const OWN_NOTES = ["chart_type_changed", "rows_not_summed", "columns_not_drawn"];

let latest;
addEventListener("themechange", () => latest?.setDark(isDark()));

export function chartView(columns, fetchChart) {
  const names = columns.map(({ name }) => name);
  const choices = {
    chart_type: select("Chart type", TYPES, "", { onchange: draw }),
    x_axis: select("X axis", [["", "X: automatic"], ...names], "", { onchange: draw }),
    y_axis: select("Y axis", [["", "Y: automatic"], ...names], "", { onchange: draw }),
  };
  const region = h("div", { class: "drawing" });

  function draw() {
    const hint = Object.fromEntries(Object.entries(choices).map(([name, { value }]) => [name, value || undefined]));
    const make = async (signal) => {
      const [answer] = await Promise.all([fetchChart(hint, signal), import("../vega.js")]);
      const said = notes(answer.notes.filter(({ code }) => OWN_NOTES.includes(code)));
      return [chartElement(answer), said.length > 0 && h("div", { class: "padded stack" }, said)];
    };
    load(region, make, { text: "Drawing…", retry: false });
  }

  draw();
  return { controls: Object.values(choices), region };
}

export function chartElement({ vega_lite: spec, data }) {
  const element = h("div", { class: "chart" });
  latest = new ChartViewer(element);
  latest.setDark(isDark());
  latest.show({ spec, summary: data.summary });
  return element;
}
