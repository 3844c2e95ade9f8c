// All that the page shows follows from the URL's fragment, so a link reproduces it and Back undoes a step.

let listener = () => {};

export function read() {
  // A token is for the page that asks for it, and must not stay in a link that gets copied.
  const fragment = location.hash.slice(1).replace(/(^|[?&])token=[^&]*/, "");
  return { view: "routes", ...Object.fromEntries(new URLSearchParams(fragment)) };
}

/** An empty value removes its key. One that `amends` the last makes no history. A quiet one also redraws nothing. */
export function change(changes, { quiet = false, amends = quiet } = {}) {
  const kept = Object.entries({ ...read(), ...changes }).filter(([, value]) => value);
  const hash = `#${new URLSearchParams(kept)}`.replace(/%2C|%3A|%2F/g, decodeURIComponent);
  if (hash === location.hash) return;
  history[amends ? "replaceState" : "pushState"](null, "", hash);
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

export const MOST_STOPS = 26;
const stopName = (place) => ["from", "to"][place] ?? `stop${place + 1}`;

/** The two ends, or the stops of a tour. Each has its `name` in the URL, its `text`, and the minutes that it `stay`s. */
export function stopsOf(state) {
  const length = Math.min(MOST_STOPS, Math.max(2, parseInt(state.stops) || 0));
  return Array.from({ length }, (_, place) => {
    const name = stopName(place);
    return { name, letter: String.fromCharCode(65 + place), text: state[name], stay: state[`${name}_stay`] };
  });
}

export function changeStops(rearrange) {
  const before = stopsOf(read());
  const stops = rearrange(before);
  const changes = { stops: stops.length > 2 && stops.length, route: "", ...stops[0] !== before[0] && { from_heading: "" } };
  for (let place = 0; place < MOST_STOPS; place++) {
    Object.assign(changes, { [stopName(place)]: stops[place]?.text, [`${stopName(place)}_stay`]: stops[place]?.stay });
  }
  change(changes);
}
