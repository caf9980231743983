// Holds the view in the address, after its "#", so that reload, Back and a copied link keep it.

const viewListeners = [];

/** Each part of the view is a string, or undefined. */
export function currentView() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

export function onViewChange(listener) {
  viewListeners.push(listener);
}

/** Leaves out the parts that are undefined. */
export function queryString(parts) {
  const given = Object.entries(parts).filter(([, value]) => value !== undefined);
  return new URLSearchParams(given).toString();
}

function announceView() {
  for (const listener of viewListeners) {
    listener();
  }
}

/** A part that is undefined is removed. With `replace`, Back passes over this change. */
export function changeView(changes, { replace = false } = {}) {
  const hash = queryString({ ...currentView(), ...changes });

  if (hash === location.hash.slice(1)) {
    return;
  }
  history[replace ? "replaceState" : "pushState"](null, "", `#${hash}`);
  if (!replace && !getSelection().isCollapsed) {
    getSelection().removeAllRanges(); // Selected text would go on showing the former view.
  }
  announceView();
}

window.addEventListener("popstate", announceView);
