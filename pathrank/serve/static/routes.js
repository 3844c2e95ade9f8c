// The routes between two points or through more, with what bears on them: the state of the roads, and the area within reach.

import { COMPASS, INK, asRefusal, clock, el, get, problem, rankColour } from "./common.js";
import { FASTEST, cards } from "./cards.js";
import { EXCLUSIONS, smallScreen } from "./controls.js";
import { coordinatesIn, findEnd } from "./ends.js";
import { roadState } from "./roads.js";
import { change, read, stopsOf } from "./state.js";
import { tour } from "./tour.js";

const FIELDS = { k: "The number of routes", from_heading: "The heading, in degrees from north," };
const MOST_REACH_MIN = 120;
const TRAFFIC_KEPT_MS = 20_000;
const answers = new Map(); // the latest of each kind, so that choosing a route or a layer asks nothing
let wrong = new Set(); // what was given for a stop, and found no place
let framed;

// Traffic bears on whatever has a departure, and a tour always has one.
export const routesView = { show, click, isLive: (state) => state.at || stopsOf(state).length > 2 };

/** It goes by the URL, which is ahead of the server's answers. */
function click(key, place) {
  const stops = stopsOf(read());
  const { name } = stops.find(({ text }) => !text || wrong.has(text)) ?? stops.at(-1);
  change(key ? { route: key } : { [name]: place, route: "" });
}

async function show(state, { map, network, departure, signal }) {
  const stops = stopsOf(state);
  const isTour = stops.length > 2;
  const epoch = [network.version, routesView.isLive(state) && Math.floor(Date.now() / TRAFFIC_KEPT_MS)];
  const once = async (kind, question, find) => {
    const key = JSON.stringify([epoch, question]);
    if (answers.get(kind)?.key !== key) answers.set(kind, { key, answer: await find() });
    return answers.get(kind).answer;
  };
  const ask = (kind, params) => once(kind, params, () => get(`api/${kind}`, params, signal).catch(asRefusal));

  const heading = isTour ? "" : inDegrees(state.from_heading);
  const mark = (ends) => map.mark(stops.map((stop, place) => (
    { ...stop, point: ends[place].point, isWrong: Boolean(ends[place].question), heading: place ? NaN : parseFloat(heading) }
  )));
  const asGiven = ({ name, text }) => {
    const [known, point] = [answers.get(name)?.answer, coordinatesIn(text)];
    return known?.text === text ? known ?? {} : { point: Math.abs(point?.[1]) <= 90 && point };
  };
  mark(stops.map(asGiven)); // a click shows at once
  const ends = await Promise.all(stops.map((stop) => once(stop.name, stop.text, async () => ({ text: stop.text, ...await findEnd(stop, network, signal) }))));
  mark(ends);
  wrong = new Set(ends.filter(({ question }) => question).map(({ text }) => text));
  stops.forEach(({ name, text }, place) => {
    document.getElementById(`${name}-street`).textContent = ends[place].street === text ? "" : ends[place].street ?? "";
  });

  const points = ends.map(({ point, question }) => !question && point);
  const exclude = EXCLUSIONS.filter((kind) => state[`no_${kind}`]).join();
  const found = !points.every(Boolean) ? unplaced(stops, ends, network)
    : isTour ? await tour(state, stops, (params) => ask("tour", { stops: points.join(";"), at: state.at, exclude, ...params }))
    : ranked(state, departure, await ask("routes", {
      from: points[0], to: points[1], [state.arrive ? "arrive_by" : "at"]: state.at, driver: state.driver, k: state.k, from_heading: heading, exclude, why: true,
    }));
  const at = found.departAt ?? state.at;
  const [closures, traffic, area] = await Promise.all([
    ask("closures", { at }),
    at || isTour ? ask("traffic", { at }) : {},
    state.reach && points[0] && reach(state.reach, (seconds) => ask("area", { from: points[0], seconds, at, exclude })),
  ]);

  const roads = roadState(map, at && at !== "now" ? "at that time" : "now", closures, traffic);
  map.draw({ ...roads.overlays, lines: found.lines, area: area?.geometry });
  const subject = JSON.stringify({ ...state, map: "", route: "", preference: "" });
  if (subject !== framed || map.isAdrift) {
    map.reveal([...points.filter(Boolean), ...(found.lines ?? []).flatMap((line) => line.geometry.coordinates), ...area?.geometry?.coordinates[0] ?? []]);
  }
  framed = subject;
  return [
    problem(area?.refusal),
    found.nodes,
    area?.geometry && el("p.note.reach", el("i.key.area"), `Within ${state.reach} min of A.`),
    roads.nodes,
  ];
}

/** "north", "North East" and "ne" are headings too. */
function inDegrees(heading = "") {
  const initials = (words) => words.toLowerCase().replace(/orth|outh|ast|est|[\s-]/g, "");
  const place = COMPASS.map(initials).indexOf(initials(heading));
  return place < 0 ? heading.replace("°", "") : String(45 * place);
}

function unplaced(stops, ends, { has_names }) {
  const place = ends.findIndex(({ point }) => !point);
  const hint = place > 0 ? `Now click or type ${stops.length > 2 ? `stop ${stops[place].letter}` : "where to go"}.`
    : `Click two points on the map${has_names ? ", or type two streets," : ""} to see the routes that drivers take.`;
  return { nodes: ends.find(({ question }) => question)?.question ?? [el("p.hint", hint)] };
}

function ranked(state, departure, { refusal, features, fastest, note, depart_at }) {
  if (refusal) return { nodes: [problem(refusal.replace(/^(k|from_heading): Input (.*?)(, unable to parse.*|;.*)?$/, (_, name, rule) => `${FIELDS[name]} ${rule}`))] };
  const routes = features.map(({ properties, geometry }) => (
    { ...properties, geometry, key: String(properties.rank), colour: rankColour(properties.rank) }
  ));
  if (fastest) routes.push({ ...fastest.properties, geometry: fastest.geometry, key: FASTEST, colour: INK });
  const picked = routes.find((route) => route.key === state.route);
  const chosen = picked ?? routes[0];
  return {
    departAt: depart_at,
    lines: [...routes.filter((route) => route !== chosen).reverse(), chosen].map(({ geometry, key, colour }) => ({
      geometry, key, colour, dashed: key === FASTEST, width: (key === FASTEST ? 2.2 : 4.5) * (key === chosen.key ? 1.6 : 1),
    })),
    nodes: [
      problem(note),
      state.arrive && !state.at && problem("Give a time to arrive by. Until then the routes are for any time"),
      depart_at && el("p.lead", "Leave by ", el("b", clock(depart_at)), ` to be there by ${clock(departure.depart_at)}${routes[0].travel_time_p90_s ? " nine times in ten" : ""}.`),
      // On a small screen the reasons would push the other routes out of view, so they wait for a tap.
      ...cards(routes, smallScreen.matches ? picked : chosen, depart_at ?? departure.depart_at),
    ],
  };
}

async function reach(given, ask) {
  const minutes = Number(given.replace(",", "."));
  if (!(minutes > 0 && minutes <= MOST_REACH_MIN)) return { refusal: `The reach is a number of minutes, up to ${MOST_REACH_MIN}` };
  const area = await ask(60 * minutes);
  return area.geometry === null ? { refusal: "Nothing is within reach, as no open road is near A" } : area;
}
