// One trip's fixes, its matched path and the model's candidates; or a list of trips to choose from.
// Nothing is kept between two showings, as a trip may be forgotten at any moment.

import { GREY, INK, button, count, distance, el, facts, get, minutes, plural, rankColour, request, styled } from "./common.js";
import { BREAKS, whyUnused } from "./reasons.js";
import { change } from "./state.js";

const PAGE_SIZE = 50;
let framedId;

export async function tripsView(state, { map, network, signal }) {
  const clock = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short", timeZone: network.time_zone });
  const byline = (trip) => [trip.driver_id, trip.depart_at && clock.format(new Date(trip.depart_at))].filter(Boolean).join(" · ");
  map.onClick = (key) => key && change({ candidate: key });
  const trip = state.trip && await get(`api/trips/${Number(state.trip)}`, {}, signal).catch((error) => {
    if (![400, 404].includes(error.status)) throw error;
  });
  const back = keyed("back", button("button.back", () => change({ trip: "", candidate: "" }), "← All trips"));
  if (!trip) {
    framedId = undefined;
    map.clear();
    if (!state.trip) return tripList(state, byline, signal);
    return [back, el("p.problem", "There is no such trip. It may have been forgotten, or the link is for another database. Search for it by name or driver.")];
  }

  const candidates = trip.candidates.map(({ properties, geometry }, place) => (
    { ...properties, geometry, key: String(place + 1), colour: properties.rank ? rankColour(properties.rank) : GREY }
  ));
  const chosen = candidates.find(({ key }) => key === state.candidate) ?? candidates[0];
  const isAside = (piece) => candidates.length > 0 && !piece.properties.is_compared;
  const weight = (one) => (one === chosen ? 8 : one.rank ? 4.5 : 2);
  const points = (pieces) => pieces.flatMap((piece) => piece.geometry.coordinates);
  map.draw([
    ...candidates.map((one) => ({ geometry: one.geometry, key: one.key, colour: one.colour, width: weight(one) }))
      .sort((a, b) => a.width - b.width),
    ...trip.pieces.map((piece) => ({ geometry: piece.geometry, key: "", colour: INK, width: 2.6, dashed: isAside(piece) })),
  ], trip.fixes);
  const compared = points(trip.pieces.filter((piece) => !isAside(piece)));
  map.mark("from", compared.at(0), { draggable: false });
  map.mark("to", compared.at(-1), { draggable: false });
  if (trip.id !== framedId || map.isAdrift) {
    map.reveal(trip.pieces.length ? points([...trip.pieces, ...chosen ? [chosen] : []]) : trip.fixes?.coordinates ?? [], { zoomIn: true });
  }
  framedId = trip.id;

  const aside = trip.pieces.filter(isAside);
  return [
    back,
    el("h2", trip.name),
    el("p.byline", byline(trip)),
    trip.status !== "usable" && el("p.problem", whyUnused(trip)),
    facts(
      [[el("i.key.fix"), "GPS fixes"], trip.fixes ? count(trip.fixes.coordinates.length) : trip.came_matched ? "None: it came as a list of roads" : "None"],
      [[el("i.key.path"), "Driven"], trip.pieces.length ? trip.pieces.filter((piece) => !isAside(piece)).map(pieceFacts) : "Not known"],
      aside.length > 0 && [[el("i.key.path.aside"), "Not compared"], aside.map(pieceFacts)],
    ),
    trip.legs > 0 && el("p.note", `This trip is a round. The model learns from ${plural(trip.legs, "leg")} of it, and has no one route to compare it with.`),
    candidates.length > 0 && candidateTable(candidates, chosen),
    candidates.length > 0 && el("p.note", "Similarity is the overlap with the solid black line, side trips included. The score is the overlap that the model expected. ",
      trip.in_sample && "The model has learned from this trip, so it knows the answer better than for a new one."),
  ];
}

function keyed(key, element) {
  element.dataset.key = key;
  return element;
}

async function tripList({ search, page }, byline, signal) {
  const number = /^[1-9]\d{0,8}$/.test(page) ? Number(page) : 1;
  const offset = (number - 1) * PAGE_SIZE;
  const response = await request("api/trips", { search, offset }, signal);
  const [trips, total] = [await response.json(), Number(response.headers.get("X-Total-Count"))];
  if (!total && search) return [el("p.hint", `No trip fits “${search}”.`)];
  if (!total) return [el("p.hint", "No trips are loaded yet. ", el("code", "pathrank run ROADS TRIPS"), " loads them and learns from them. Until then the routes go by speed limits.")];
  const turn = (label, to, isPossible) => keyed(label, Object.assign(button("button.back", () => change({ page: to }), label), { disabled: !isPossible }));
  const pager = el(
    "p.pager",
    el("span", trips.length && total > PAGE_SIZE ? `${count(offset + 1)}–${count(offset + trips.length)} of ` : "", plural(total, "trip")),
    (total > PAGE_SIZE || number > 1) && [turn("Previous", Math.min(number - 1, Math.ceil(total / PAGE_SIZE)), number > 1), turn("Next", number + 1, offset + PAGE_SIZE < total)],
  );
  const row = (trip) => keyed(`trip-${trip.id}`, button(
    "button.row.trip",
    () => change({ trip: trip.id, candidate: "" }),
    el("span", el("b", trip.name), el("small", byline(trip))),
    trip.status !== "usable" && el("small.tag", trip.reason ?? "not matched yet"),
  ));
  return [pager, el("ul.trips", trips.map((trip) => el("li", row(trip))))];
}

function pieceFacts({ properties: { length_m, time_s, confidence, break_reason } }) {
  const size = time_s === null ? distance(length_m) : `${distance(length_m)} in ${minutes(time_s)}`;
  return el("div", `${size}, confidence ${confidence.toFixed(2)}`, break_reason && el("small", ` Then ${BREAKS[break_reason] ?? break_reason}.`));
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
