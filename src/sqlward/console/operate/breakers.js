// Circuit breakers, and their reset.

import { get, post } from "../api.js";
import { badge, button } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { empty, load } from "../ui/states.js";
import { table } from "../ui/table.js";

const STATES = { open: ["open", "bad"], half_open: ["probing", "warn"], closed: ["closed", "good"] };

export async function breakersView(signal, refresh) {
  const { breakers } = await get("admin/breakers", { signal });
  if (!breakers.length)
    return empty("No breaker has tripped", "One opens when a table's queries keep failing or timing out.", "check");

  function resetButton({ database, target }) {
    const place = h("div");
    const reset = () => load(place, () => post("admin/breakers/reset", { database, target }).then(refresh));
    place.append(button("Reset", reset, { class: "small", "aria-label": `Reset ${target}` }));
    return place;
  }

  const columns = [
    { title: "Target", class: "wide", cell: (breaker) => breaker.target },
    { title: "Database", class: "tight", cell: (breaker) => breaker.database },
    { title: "For", class: "tight", cell: (breaker) => breaker.caller ?? "everybody" },
    { title: "State", class: "tight", cell: (breaker) => badge(...STATES[breaker.state]) },
    { title: "Failures", class: "number", cell: (breaker) => `${breaker.failures} of ${breaker.calls}` },
    { title: "Next probe", class: "number", cell: ({ retry_after: wait }) => (wait ? `in ${Math.ceil(wait)} s` : "–") },
    { title: "Action", class: "tight", cell: (breaker) => breaker.state !== "closed" && resetButton(breaker) },
  ];
  const shutFirst = breakers.toSorted((a, b) => (a.state === "closed") - (b.state === "closed"));
  return table("Breakers", columns, shutFirst);
}
