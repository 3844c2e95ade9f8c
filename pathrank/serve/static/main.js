import { el, get, plural } from "./common.js";
import { RoadMap } from "./map.js";
import { modelView } from "./model.js";
import { routesView } from "./routes.js";
import { change, read, watch } from "./state.js";
import { tripsView } from "./trips.js";

const VIEWS = new Map([["routes", routesView], ["trips", tripsView], ["model", modelView]]);
const content = document.getElementById("content");
const inputs = [...document.querySelectorAll("input[name]")];
let pending;

try {
  const network = await get("api/network");
  const map = new RoadMap(network.bounds);
  describe(network);
  bindControls();
  watch((state) => show(state, map, network));
} catch (error) {
  content.replaceChildren(el("p.problem", error.message));
}

function describe({ source, trips, time_zone, drivers }) {
  document.getElementById("about").textContent = `${source} · ${plural(trips, "trip")}`;
  document.getElementById("at-label").title = `Local time in ${time_zone}; empty for any time`;
  document.getElementById("drivers").append(...drivers.map((driver) => new Option(driver, driver)));
}

function bindControls() {
  for (const form of document.forms) form.onsubmit = (event) => event.preventDefault();
  for (const tab of document.querySelectorAll("nav button")) tab.onclick = () => change({ view: tab.dataset.view });
  for (const input of inputs) {
    const closes = { search: { trip: "" }, preference: {} }[input.name] ?? { route: "" };
    input.onchange = () => change({ [input.name]: input.type === "checkbox" ? input.checked && "on" : input.value, ...closes });
  }
  document.getElementById("swap").onclick = () => change({ from: read().to, to: read().from, route: "" });
  document.getElementById("clear").onclick = () => change({ from: "", to: "", route: "" });
}

/** A view fetches what it needs, draws on the map, and returns the panel's content. */
async function show(state, map, network) {
  const view = VIEWS.has(state.view) ? state.view : "routes";
  for (const tab of document.querySelectorAll("nav button")) tab.ariaCurrent = tab.dataset.view === view;
  for (const form of document.querySelectorAll("form[data-view]")) form.hidden = form.dataset.view !== view;
  for (const input of inputs) {
    if (input.type === "checkbox") input.checked = Boolean(state[input.name]);
    else if (input.value !== (state[input.name] ?? "")) input.value = state[input.name] ?? "";
  }
  document.getElementById("legend").hidden = !state.preference;
  map.showPreference(Boolean(state.preference));

  pending?.abort();
  const { signal } = (pending = new AbortController());
  content.ariaBusy = true;
  const nodes = await VIEWS.get(view)(state, { map, network, signal }).catch((error) => {
    if (!signal.aborted) map.draw([]);
    return [el("p.problem", error.message)];
  });
  if (signal.aborted) return;
  const focused = content.contains(document.activeElement) && document.activeElement.dataset.key;
  content.replaceChildren(...nodes.filter(Boolean));
  if (focused) content.querySelector(`[data-key="${focused}"]`)?.focus();
  content.ariaBusy = false;
}
