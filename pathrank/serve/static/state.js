// All that the page shows follows from the URL's fragment, so a link reproduces it and Back undoes a step.

const listeners = [];

export function read() {
  return { view: "routes", ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
}

/** An empty value removes its key. A quiet change makes no history and redraws nothing. */
export function change(changes, { quiet = false } = {}) {
  const kept = Object.entries({ ...read(), ...changes }).filter(([, value]) => value);
  const hash = `#${new URLSearchParams(kept)}`.replace(/%2C|%3A|%2F/g, decodeURIComponent);
  if (hash === location.hash) return;
  history[quiet ? "replaceState" : "pushState"](null, "", hash);
  if (!quiet) tell();
}

export function watch(listener) {
  listeners.push(listener);
  listener(read());
}

function tell() {
  for (const listener of listeners) listener(read());
}

addEventListener("popstate", tell);
