// One trip's fixes, its matched path and its stored ranking; or a list of trips to choose from.
// Nothing is kept between two showings, as a trip may be forgotten at any moment.

import { INK, button, command, count, dateTime, distance, el, facts, get, keyed, minutes, plural, rankColour, request, styled } from "./common.js";
import { BREAKS, whyUnused } from "./reasons.js";
import { change } from "./state.js";

const PAGE_SIZE = 50;
const byline = (trip) => [trip.driver_id, trip.depart_at && dateTime(trip.depart_at)].filter(Boolean).join(" · ");
let framedId;

export const tripsView = { show, click: (key) => key && change({ candidate: key }), isLive: ({ trip }) => trip };

async function show(state, { map, signal }) {
  const trip = state.trip && await get(`api/trips/${Number(state.trip)}`, {}, signal).catch((error) => {
    if (![400, 404].includes(error.status)) throw error;
  });
  const back = keyed("back", button("button.back", () => change({ trip: "", candidate: "" }), "← All trips"));
  if (!trip) {
    framedId = undefined;
    map.draw({});
    map.mark([]);
    if (!state.trip) return tripList(state, signal);
    return [back, el("p.problem", "There is no such trip. It may have been forgotten, or the link is for another database. Search for it by name or driver.")];
  }

  const candidates = trip.candidates.map(({ properties, geometry }) => (
    { ...properties, geometry, key: String(properties.rank), colour: rankColour(properties.rank) }
  ));
  const chosen = candidates.find(({ key }) => key === state.candidate) ?? candidates[0];
  const isAside = (piece) => candidates.length > 0 && !piece.properties.is_compared;
  const points = (pieces) => pieces.flatMap((piece) => piece.geometry.coordinates);
  map.draw({ fixes: trip.fixes, lines: [
    ...candidates.map((one) => ({ geometry: one.geometry, key: one.key, colour: one.colour, width: one === chosen ? 8 : 4.5 }))
      .sort((a, b) => a.width - b.width),
    ...trip.pieces.map((piece) => ({ geometry: piece.geometry, key: "", colour: INK, width: 2.6, dashed: isAside(piece) })),
  ] });
  const compared = points(trip.pieces.filter((piece) => !isAside(piece)));
  map.mark([{ name: "from", letter: "A", point: compared.at(0) }, { name: "to", letter: "B", point: compared.at(-1) }], { draggable: false });
  if (trip.id !== framedId || map.isAdrift) {
    // A stray fix may be why a trip is unused. On a usable one it would only shrink the path.
    const fixes = trip.status === "usable" ? [] : trip.fixes?.coordinates ?? [];
    map.reveal([...points([...trip.pieces, ...chosen ? [chosen] : []]), ...fixes], { zoomIn: true });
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
    trip.status === "usable" && !trip.legs && !chosen && el("p.note", "No ranking of this trip is stored. ", command("score"), " makes one."),
    candidates.length > 0 && candidateTable(candidates, chosen),
    candidates.length > 0 && el(
      "p.note",
      `This is the stored ranking, by “${chosen.ranker}”. Similarity is the overlap with the solid black line, side trips included. `,
      "The score is the overlap that the model expected. ",
      chosen.in_sample ? "It had learned from this trip, so it knew the answer better than for a new one." : "It had not seen this trip.",
    ),
  ];
}

async function tripList({ search, page }, signal) {
  const number = /^[1-9]\d{0,8}$/.test(page) ? Number(page) : 1;
  const offset = (number - 1) * PAGE_SIZE;
  const response = await request("api/trips", { search, offset }, signal);
  const [trips, total] = [await response.json(), Number(response.headers.get("X-Total-Count"))];
  if (!total && search) return [el("p.hint", `No trip fits “${search}”.`)];
  if (!total) return [el("p.hint", "No trips are loaded yet. ", command("update FILE..."), " loads them and learns from them. Until then the routes go by speed limits.")];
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
    const badge = keyed(one.key, button("button.badge", null, one.rank));
    const cells = [minutes(one.travel_time_s), distance(one.length_m), one.score?.toFixed(2) ?? "–", one.similarity.toFixed(2)];
    const element = el(one === chosen ? "tr.chosen" : "tr", [badge, ...cells].map((cell) => el("td", cell)));
    element.onclick = () => change({ candidate: one.key });
    return styled(element, { colour: one.colour });
  };
  const titles = ["Rank", "Time", "Length", "Score", "Similarity"];
  return el("table.candidates", el("thead", el("tr", titles.map((title) => el("th", title)))), el("tbody", candidates.map(row)));
}
