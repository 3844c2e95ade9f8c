// One trip's fixes, its matched path and the model's candidates; or a list of trips to choose from.

import { GREY, INK, button, count, distance, el, facts, get, minutes, rankColour, sentence, styled } from "./common.js";
import { change } from "./state.js";

let last; // the open trip, so that choosing a candidate asks nothing

export async function tripsView(state, { map, network, signal }) {
  const clock = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short", timeZone: network.time_zone });
  const byline = (trip) => [trip.driver_id, trip.depart_at && clock.format(new Date(trip.depart_at))].filter(Boolean).join(" · ");
  map.onClick = (key) => key && change({ candidate: key });
  map.mark("from", null);
  map.mark("to", null);
  if (!state.trip) {
    last = undefined;
    map.draw([]);
    return tripList(await get("api/trips", { search: state.search }, signal), byline);
  }

  const isNew = String(last?.id) !== state.trip;
  const trip = (last = isNew ? await get(`api/trips/${Number(state.trip)}`, {}, signal) : last);
  const candidates = trip.candidates.map(({ properties, geometry }, place) => (
    { ...properties, geometry, key: String(place + 1), colour: properties.rank ? rankColour(properties.rank) : GREY }
  ));
  const chosen = candidates.find(({ key }) => key === state.candidate) ?? candidates[0];
  const weight = (one) => (one === chosen ? 8 : one.rank ? 4.5 : 2);
  const driven = trip.pieces.flatMap((piece) => piece.geometry.coordinates);
  map.draw([
    ...candidates.map((one) => ({ geometry: one.geometry, key: one.key, colour: one.colour, width: weight(one) }))
      .sort((a, b) => a.width - b.width),
    ...trip.pieces.map(({ geometry }) => ({ geometry, key: "", colour: INK, width: 2.6 })),
  ], trip.fixes);
  map.mark("from", driven.at(0), { draggable: false });
  map.mark("to", driven.at(-1), { draggable: false });
  if (isNew) map.reveal([...(driven.length ? driven : trip.fixes?.coordinates ?? []), ...(chosen?.geometry.coordinates ?? [])], { zoomIn: true });

  return [
    button("button.back", () => change({ trip: "", candidate: "" }), "← All trips"),
    el("h2", trip.name),
    el("p.byline", byline(trip)),
    trip.reason && el("p.problem", sentence(`not learned from: ${trip.reason}`)),
    facts(
      [[el("i.key.fix"), "Fixes"], trip.fixes ? count(trip.fixes.coordinates.length) : "None: it came matched"],
      [[el("i.key.path"), "Matched"], trip.pieces.length ? trip.pieces.map(pieceFacts) : "Nothing"],
    ),
    candidates.length > 0 && candidateTable(candidates, chosen),
    candidates.length > 0 && el("p.note", "Similarity is the overlap with the driven route, and the score is the model's estimate of it. ",
      trip.in_sample && "The model has learned from this trip, so it knows the answer better than for a new one."),
  ];
}

function tripList(trips, byline) {
  if (!trips.length) return [el("p.hint", "No trip fits.")];
  const row = (trip) => button(
    "button.trip",
    () => change({ trip: trip.id, candidate: "" }),
    el("span", el("b", trip.name), el("small", byline(trip))),
    trip.status !== "usable" && el("small.tag", trip.reason ?? "not matched yet"),
  );
  return [el("ul.trips", trips.map((trip) => el("li", row(trip))))];
}

function pieceFacts({ properties: { length_m, time_s, confidence, break_reason } }) {
  const size = time_s === null ? distance(length_m) : `${distance(length_m)} in ${minutes(time_s)}`;
  return el("div", `${size}, confidence ${confidence.toFixed(2)}`, break_reason && el("small", ` Then: ${break_reason}.`));
}

function candidateTable(candidates, chosen) {
  const row = (one) => {
    const badge = button("button.badge", null, one.rank ?? "·");
    badge.dataset.key = one.key;
    const cells = [minutes(one.travel_time_s), distance(one.length_m), one.score?.toFixed(2) ?? "–", one.similarity.toFixed(2)];
    const element = el(one === chosen ? "tr.chosen" : "tr", [badge, ...cells].map((cell) => el("td", cell)));
    element.onclick = () => change({ candidate: one.key });
    return styled(element, { colour: one.colour });
  };
  const titles = ["Rank", "Time", "Length", "Score", "Similarity"];
  return el("table.candidates", el("thead", el("tr", titles.map((title) => el("th", title)))), el("tbody", candidates.map(row)));
}
