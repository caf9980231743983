// Starts the files that `convert` and `diff` write, which carry their data in themselves.

import { currentView, onViewChange } from "./address.js";
import { element, formatSpan, listed } from "./common.js";
import { typeKey } from "./flame_tree.js";
import { FlameView } from "./flame_view.js";

const embedded = JSON.parse(document.getElementById("data").textContent);
const fileView = new FlameView(document.getElementById("flame"));
let shownChoice = "";

function showChoice() {
  const { series, texts } = embedded;
  const owners = series.service.map((text) => texts[text]);
  const services = [...new Set(owners)];
  const { service = services.length === 1 ? services[0] : "", type: wanted } = currentView();
  const types = series.type
    .filter((_, i) => !service || owners[i] === service)
    .map((type) => typeKey(embedded, type));
  const type = types.includes(wanted) ? wanted : (types[0] ?? "");

  if (shownChoice !== JSON.stringify([service, type])) {
    shownChoice = JSON.stringify([service, type]);
    fileView.show(embedded, { services, service, types, type });
  }
}

function sourceLine(label, { name, start, end }) {
  const text = listed(name, start > 0 && formatSpan(start, end, true));
  return element("p", { className: "muted" }, label && element("b", {}, `${label} `), text);
}

function showSources({ source, base_source: base }) {
  const title = base ? "Differential flame graph" : "Flame graph";
  const lines = base
    ? [sourceLine("Baseline", base), sourceLine("New", source)]
    : [sourceLine("", source)];

  document.querySelector("h1").textContent = title;
  document.title = listed(source.name, title);
  document.querySelector("header").append(...lines);
}

showSources(embedded);
onViewChange(showChoice);
showChoice();
