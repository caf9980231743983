// A sortable table of functions, with their own and their total weight.

import { changeView, currentView } from "./address.js";
import {
  button,
  element,
  formatChange,
  formatCount,
  formatShare,
  formatValue,
  longName,
  muted,
} from "./common.js";
import { keyed, patch } from "./patch.js";

const ROWS_AT_A_TIME = 100;

function bar(cell, share) {
  cell.style.setProperty("--share", `${(100 * Math.min(1, share)).toFixed(1)}%`);
  return cell;
}

function weightColumn(tree, key, title) {
  const cell = (entry) => {
    const value = formatValue(entry[key], tree.unit);
    const share = `${(100 * tree.share(entry[key])).toFixed(2)}%`;
    const parts = tree.compares
      ? [share]
      : [element("span", { className: "amount" }, `${value} `), muted(share)];
    return bar(
      element("td", { className: "weight", title: value }, ...parts),
      tree.share(entry[key]),
    );
  };
  return { key, title, cell, value: (entry) => entry[key] };
}

function changeColumn(tree, key, baseKey, title) {
  const value = (entry) => tree.share(entry[key]) - tree.baseShare(entry[baseKey]);
  const cell = (entry) => {
    const text = formatChange(value(entry));
    const className = { "+": "gained", "−": "lost" }[text[0]] ?? "muted";
    const before = `${formatShare(entry[baseKey], tree.baseWhole)} in the baseline`;
    return element("td", { className, title: before }, text);
  };
  return { key: `${key}_change`, title, cell, value };
}

function columnsOf(tree) {
  const cell = ({ name }) =>
    element("td", {}, button({ name: "function", value: name }, longName(name)));

  return [
    { key: "name", title: "Function", cell, value: ({ name }) => name },
    weightColumn(tree, "self", "Self"),
    tree.compares && changeColumn(tree, "self", "baseSelf", "± Self"),
    weightColumn(tree, "total", "Total"),
    tree.compares && changeColumn(tree, "total", "baseTotal", "± Total"),
  ].filter(Boolean);
}

/** The view's `sort` is a column's key, after a minus if the largest comes first. */
function orderOf(columns) {
  const { sort = "" } = currentView();
  const column = columns.find(({ key }) => key === sort.replace(/^-/, ""));
  const usual = columns.findLast(({ key }) => key.startsWith("self"));
  return { column: column ?? usual, isDescending: !column || sort.startsWith("-") };
}

function heading({ key, title }, { column, isDescending }) {
  const isSorted = key === column.key;
  const next = (isSorted ? !isDescending : key !== "name") ? `-${key}` : key;
  const order = isDescending ? "descending" : "ascending";
  const properties = { scope: "col", ariaSort: isSorted ? order : "none" };
  return element("th", properties, button({ name: "sort", value: next }, title));
}

export class FunctionTable {
  #limit = ROWS_AT_A_TIME;
  #shown = null;

  /** `onPick(name)` is called when a function is clicked. */
  constructor(parent, onPick) {
    this.root = element("div", { className: "functions" });
    this.root.onclick = ({ target }) => {
      const { name, value } = target.closest("button") ?? {};
      if (name === "function") {
        onPick(value);
      } else if (name === "sort") {
        changeView({ sort: value });
        this.root.scrollTop = 0;
      } else if (name === "more") {
        this.#limit += ROWS_AT_A_TIME;
        target.blur();
        this.show(...this.#shown);
      }
    };
    parent.append(this.root);
  }

  /** The row that has the focus stays, even once its function is far down or gone. */
  #withFocused(shown, entries) {
    const { name, value } = document.activeElement;
    const isFocused = (entry) => entry.name === value;
    const gone = { name: value, self: 0, total: 0, baseSelf: 0, baseTotal: 0 };

    return name !== "function" || shown.some(isFocused)
      ? shown
      : [...shown, entries.find(isFocused) ?? gone];
  }

  /** `entries` are from `tree.functions`. `picked` is the name to mark, if any. */
  show(tree, entries, picked) {
    const columns = columnsOf(tree);
    const order = orderOf(columns);
    const compare = (a, b) => Number(a > b) - Number(a < b);
    const { value } = order.column;
    const sign = order.isDescending ? -1 : 1;
    const sorted = entries.toSorted(
      (a, b) => sign * compare(value(a), value(b)) || b.total - a.total || compare(a.name, b.name),
    );
    const row = (entry) => {
      const cells = columns.map(({ cell }) => cell(entry));
      const className = entry.name === picked ? "picked" : "";
      return keyed(entry.name, element("tr", { className }, ...cells));
    };
    const rest = entries.length - this.#limit;

    this.#shown = [tree, entries, picked];
    patch(this.root, [
      element(
        "table",
        { ariaLabel: "Functions", className: tree.compares ? "compares" : "" },
        element("thead", {}, element("tr", {}, ...columns.map((one) => heading(one, order)))),
        element("tbody", {}, ...this.#withFocused(sorted.slice(0, this.#limit), entries).map(row)),
      ),
      rest > 0 && button({ name: "more" }, `Show more (${formatCount(rest)} left)`),
    ]);
  }
}
