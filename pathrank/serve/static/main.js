import { button, el, get, plural } from "./common.js";
import { bindControls, fillControls, fillTime } from "./controls.js";
import { showLive } from "./live.js";
import { RoadMap } from "./map.js";
import { modelView } from "./model.js";
import { routesView } from "./routes.js";
import { read, watch } from "./state.js";
import { tripsView } from "./trips.js";

const VIEWS = new Map([["routes", routesView], ["trips", tripsView], ["model", modelView]]);
const RETRY_MS = 2000;
const content = document.getElementById("content");
const outage = document.getElementById("outage");
let map, network, pending, retry;

bindControls();
watch(({ isLink }) => {
  if (isLink) map?.follow(read().map);
  else map?.unpin();
  show({ isLink, afresh: isLink });
});
outage.querySelector("button").onclick = () => show({ afresh: true });
document.addEventListener("visibilitychange", () => document.hidden || show({ afresh: true }));

/** Bring the page in line with the URL. With `afresh`, nothing that the server said earlier is trusted. */
async function show({ isLink = false, afresh = false }) {
  const state = read();
  const view = VIEWS.has(state.view) ? state.view : "routes";
  const isOtherView = content.dataset.view !== view;
  content.dataset.view = view;
  fillControls(state, view, isLink);

  pending?.abort();
  const { signal } = (pending = new AbortController());
  content.ariaBusy = true;
  let nodes;
  try {
    if (afresh || isOtherView || !network) describe(await get("api/network", {}, signal));
    map ??= new RoadMap(network.bounds, state.map, reportOutage);
    map.isAdrift ||= isOtherView;
    const departure = await get("api/departure", { at: state.at }, signal).catch((error) => {
      if (error.status !== 400) throw error;
      return { problem: error.message };
    });
    fillTime(departure, isLink);
    if (afresh) hideOutage();
    showLayer(state, departure, afresh);
    if (view !== "routes") map.showClosures([]);
    showLive(map, view === "routes" && departure.depart_at && state.at, signal);
    nodes = await VIEWS.get(view)(state, { map, network, departure, afresh: afresh || isOtherView, signal });
  } catch (error) {
    if (signal.aborted) return;
    map?.draw([]);
    if (error.isOutage) reportOutage(error);
    const mayPass = !error.isOutage && error.status >= 500;
    nodes = [el("p.problem", error.message), mayPass && button("button.action", () => show({ afresh: true }), "Try again")];
  }
  if (signal.aborted) return;
  const focused = content.contains(document.activeElement) && document.activeElement.dataset.key;
  content.replaceChildren(...nodes.filter(Boolean));
  if (focused) (content.querySelector(`[data-key="${CSS.escape(focused)}"]`) ?? content.querySelector("button"))?.focus();
  content.ariaBusy = false;
}

function describe(found) {
  const { source, trips, time_zone, drivers } = (network = found);
  document.getElementById("about").textContent = `${source} · ${plural(trips, "trip")}`;
  document.getElementById("time").dataset.zone = time_zone;
  document.getElementById("time-label").textContent = `Leave at (${time_zone.split("/").at(-1).replaceAll("_", " ")})`;
  document.getElementById("drivers").replaceChildren(...drivers.map((driver) => new Option(driver, driver)));
}

function showLayer({ preference }, departure, mend) {
  const isShown = Boolean(preference && departure.slot);
  document.getElementById("legend").hidden = !isShown;
  document.getElementById("slot-name").textContent = network.trips ? `For ${departure.slot_name}` : "No trips, so no verdicts yet";
  map.showRoads({ isShown, slot: departure.slot, version: network.tiles_version, mend });
}

/** The page keeps asking while the server or its database is away. Other failures wait for the button. */
function reportOutage(error) {
  if (error.status === 401) return location.reload(); // the server has a new token
  outage.hidden = false;
  outage.firstChild.textContent = error.isOutage ? `${error.message} Trying again…` : `Some roads are missing. ${error.message}`;
  clearTimeout(retry);
  if (error.isOutage) retry = setTimeout(() => get("api/departure").then(() => show({ afresh: true }), reportOutage), RETRY_MS);
}

function hideOutage() {
  clearTimeout(retry);
  outage.hidden = true;
}
