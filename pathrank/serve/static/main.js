import { asRefusal, button, el, failure, get, plural, setTimeZone } from "./common.js";
import { bindControls, fillControls, fillTime } from "./controls.js";
import { fleetView } from "./fleet.js";
import { RoadMap } from "./map.js";
import { modelView } from "./model.js";
import { showPanel } from "./panel.js";
import { routesView } from "./routes.js";
import { read, watch } from "./state.js";
import { tripsView } from "./trips.js";

// A view has `show`, and may have `click` for the map, and `isLive` if it can change while the server's version does not.
const VIEWS = new Map([["routes", routesView], ["fleet", fleetView], ["trips", tripsView], ["model", modelView]]);
const [POLL_MS, POLL_LIMIT_MS] = [2000, 30_000];
const content = document.getElementById("content");
const outage = document.getElementById("outage");
const viewName = ({ view }) => (VIEWS.has(view) ? view : "routes");
let map, network, pending, isOut;

bindControls();
watch(({ isLink }) => {
  if (isLink) map?.follow(read().map);
  else map?.unpin();
  show({ isLink, afresh: isLink });
});
outage.querySelector("button").onclick = () => show({ afresh: true });
setTimeout(poll, POLL_MS);

/** Follow the database, and come back from an outage. What the user has asked for is never interrupted. */
async function poll() {
  if (!document.hidden && !pending) {
    try {
      const { version } = await get("api/version", {}, AbortSignal.timeout(POLL_LIMIT_MS));
      const afresh = isOut || version !== network?.version;
      if (!pending && (afresh || VIEWS.get(viewName(read())).isLive?.(read()))) await show({ afresh, quiet: !afresh });
    } catch (error) {
      reportOutage(Object.assign(error.status ? error : failure(0), { isOutage: true }));
    }
  }
  setTimeout(poll, POLL_MS);
}

/** Bring the page in line with the URL. With `afresh`, it first asks what the database holds now. */
async function show({ isLink = false, afresh = false, quiet = false }) {
  const state = read();
  const view = viewName(state);
  const isOtherView = content.dataset.view !== view;
  content.dataset.view = view;
  fillControls(state, view, isLink);

  pending?.abort();
  const { signal } = (pending = new AbortController());
  Object.assign(content, { ariaBusy: !quiet, ariaLive: quiet ? "off" : "polite" });
  let nodes;
  try {
    if (afresh || isOtherView || !network) describe(await get("api/network", {}, signal));
    map ??= new RoadMap(network.bounds, state.map, reportOutage, (...clicked) => VIEWS.get(viewName(read())).click?.(...clicked));
    map.isAdrift ||= isOtherView;
    const departure = await get("api/departure", { at: state.at }, signal).catch(asRefusal);
    fillTime(state, departure, isLink);
    if (afresh) [outage.hidden, isOut] = [true, false];
    showLayer(state, departure, afresh);
    nodes = await VIEWS.get(view).show(state, { map, network, departure, signal });
  } catch (error) {
    if (signal.aborted) return;
    map?.draw({});
    if (view !== "routes") map?.mark([]);
    if (error.isOutage) reportOutage(error);
    const mayPass = !error.isOutage && error.status >= 500;
    nodes = [el("p.problem", error.message), mayPass && button("button.action", () => show({ afresh: true }), "Try again")];
  }
  if (signal.aborted) return;
  pending = undefined;
  showPanel(nodes.flat().filter(Boolean), view === "trips" ? JSON.stringify([state.trip, state.search, state.page]) : view);
  content.ariaBusy = false;
}

function describe(found) {
  const { source, trips, time_zone, drivers, has_names } = (network = found);
  setTimeZone(time_zone);
  document.getElementById("about").textContent = `${source} · ${plural(trips, "trip")}`;
  document.getElementById("zone").textContent = `(${time_zone.split("/").at(-1).replaceAll("_", " ")})`;
  document.getElementById("drivers").replaceChildren(...drivers.map((driver) => new Option(driver, driver)));
  for (const row of [document.getElementById("stop").content, ...document.getElementById("stops").children]) {
    row.querySelector(".where").placeholder = has_names ? "Street, or LON,LAT" : "LON,LAT";
  }
}

function showLayer({ preference }, departure, mend) {
  const layer = preference && (preference === "felt" ? "felt" : "verdict");
  for (const legend of document.querySelectorAll(".legend")) legend.hidden = legend.id !== `${layer}-legend`;
  document.getElementById("slot-name").textContent = departure.slot_name ?? "any time";
  map.showRoads({ layer, slot: departure.slot ?? 1, version: network.tiles_version, mend });
}

/** The page keeps asking while the server or its database is away. Other failures wait for the button. */
function reportOutage(error) {
  if (error.status === 401) return location.reload(); // the server has a new token
  isOut ||= error.isOutage;
  outage.hidden = false;
  outage.firstChild.textContent = error.isOutage ? `${error.message} Trying again…` : `Some roads are missing. ${error.message}`;
}
