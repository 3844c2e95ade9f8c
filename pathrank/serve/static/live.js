// The traffic at the chosen departure and, while that is "now", the vehicles under way.

import { get } from "./common.js";

const REFRESH_MS = 5000;
let timer;

export async function showLive(map, at, signal) {
  clearTimeout(timer);
  const isNow = at === "now";
  const nothing = { features: [] };
  // These are extras: where they fail, the routes say why.
  const [traffic, journeys] = await Promise.all([at && get("api/traffic", { at }, signal), isNow && get("api/journeys", {}, signal)])
    .catch(() => []);
  if (signal.aborted) return;
  map.showLive((traffic || nothing).features, (journeys || nothing).features);
  if (isNow) timer = setTimeout(() => showLive(map, at, signal), REFRESH_MS);
}
