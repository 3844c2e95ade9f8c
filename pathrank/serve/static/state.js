// All that the page shows follows from the URL's fragment, so a link reproduces it and Back undoes a step.

let listener = () => {};

export function read() {
  // A token is for the page that asks for it, and must not stay in a link that gets copied.
  const fragment = location.hash.slice(1).replace(/(^|[?&])token=[^&]*/, "");
  return { view: "routes", ...Object.fromEntries(new URLSearchParams(fragment)) };
}

/** An empty value removes its key. A quiet change makes no history and redraws nothing. */
export function change(changes, { quiet = false } = {}) {
  const kept = Object.entries({ ...read(), ...changes }).filter(([, value]) => value);
  const hash = `#${new URLSearchParams(kept)}`.replace(/%2C|%3A|%2F/g, decodeURIComponent);
  if (hash === location.hash) return;
  history[quiet ? "replaceState" : "pushState"](null, "", hash);
  if (!quiet) listener({ isLink: false });
}

/** The listener is told whether the state came as a whole: by a link, a reload, or Back. */
export function watch(onChange) {
  listener = onChange;
  const follow = () => {
    change({}, { quiet: true });
    listener({ isLink: true });
  };
  addEventListener("popstate", follow);
  follow();
}
