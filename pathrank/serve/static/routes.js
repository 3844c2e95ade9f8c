// The routes between two points.

import { INK, el, get, plural, rankColour } from "./common.js";
import { FASTEST, cards } from "./cards.js";
import { findEnd } from "./ends.js";
import { change } from "./state.js";

const ENDS = ["from", "to"];
const FIELDS = { k: "The number of routes", from_heading: "The heading, in degrees from north," };
let last = {}; // the latest question and its answer, so that choosing a route asks nothing

export async function routesView(state, { map, network, departure, afresh, signal }) {
  const { at, driver, k, from_heading } = state;
  const question = JSON.stringify([state.from, state.to, at, driver, k, from_heading]);
  const isNew = afresh || question !== last.question;
  const [closures, ...ends] = isNew
    ? await Promise.all([get("api/closures", { at: departure.depart_at }, signal), ...ENDS.map((end) => findEnd(end, state[end], signal))])
    : [last.closures, ...last.ends];
  map.showClosures(closures.features, network.time_zone);
  const closed = closures.features.length > 0
    && el("p.note.closures", el("i.key.closed"), `${plural(closures.features.length, "closure")} ${at ? "at that time" : "now"}, which the routes avoid.`);
  ends.forEach(({ point, street, problem }, place) => {
    map.mark(ENDS[place], point, { isWrong: Boolean(problem), heading: place === 0 ? parseFloat(from_heading) : NaN });
    document.getElementById(`${ENDS[place]}-street`).textContent = street === state[ENDS[place]] ? "" : street ?? "";
  });
  const unplaced = ENDS.find((_, place) => !ends[place].point || ends[place].problem);
  map.onClick = (key, place) => change(key ? { route: key } : { [unplaced ?? "to"]: place, route: "" });
  if (unplaced) {
    last = {};
    map.draw([]);
    map.reveal(ends.filter(({ point, problem }) => point && !problem).map(({ point }) => point));
    const hint = unplaced === "to" ? "Now click or type where to go." : "Click two points on the map, or type two streets, to see the routes that drivers take.";
    return ends.find(({ problem }) => problem)?.problem ?? [el("p.hint", hint), closed];
  }

  if (isNew) {
    const [from, to] = ends.map(({ point }) => point.join());
    const answer = await get("api/routes", { from, to, at, driver, k, from_heading, why: true }, signal).catch(inPlainWords);
    if (question !== last.question || map.isAdrift) map.reveal(answer.features.flatMap((route) => route.geometry.coordinates));
    last = { question, closures, ends, answer };
  }
  const { features, fastest, note } = last.answer;
  const routes = features.map(({ properties, geometry }) => (
    { ...properties, geometry, key: String(properties.rank), colour: rankColour(properties.rank) }
  ));
  if (fastest) routes.push({ ...fastest.properties, geometry: fastest.geometry, key: FASTEST, colour: INK });
  const chosen = routes.find((route) => route.key === state.route) ?? routes[0];

  map.draw([...routes.filter((route) => route !== chosen).reverse(), chosen].map(({ geometry, key, colour }) => ({
    geometry, key, colour, dashed: key === FASTEST, width: (key === FASTEST ? 2.2 : 4.5) * (key === chosen.key ? 1.6 : 1),
  })));
  return [
    note && el("p.problem", `${note[0].toUpperCase()}${note.slice(1)}.`),
    ...cards(routes, chosen, departure, network.time_zone),
    closed,
  ];
}

function inPlainWords(error) {
  error.message = error.message.replace(/^(k|from_heading): Input (.*?)(, unable to parse.*|;.*)?$/, (_, name, rule) => `${FIELDS[name]} ${rule}.`);
  throw error;
}
