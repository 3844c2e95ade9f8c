// The routes between two points.

import { INK, el, get, rankColour } from "./common.js";
import { FASTEST, cards } from "./cards.js";
import { findEnd } from "./ends.js";
import { change } from "./state.js";

const ENDS = ["from", "to"];
let last = {}; // the latest question and its answer, so that choosing a route asks nothing

export async function routesView(state, { map, network, departure, afresh, signal }) {
  const { at, driver, k } = state;
  const question = JSON.stringify([state.from, state.to, at, driver, k]);
  const isNew = afresh || question !== last.question;
  const ends = isNew ? await Promise.all(ENDS.map((end) => findEnd(end, state[end], signal))) : last.ends;
  ends.forEach(({ point, street, problem }, place) => {
    map.mark(ENDS[place], point, { isWrong: Boolean(problem) });
    document.getElementById(`${ENDS[place]}-street`).textContent = street === state[ENDS[place]] ? "" : street ?? "";
  });
  const unplaced = ENDS.find((_, place) => !ends[place].point || ends[place].problem);
  map.onClick = (key, place) => change(key ? { route: key } : { [unplaced ?? "to"]: place, route: "" });
  if (unplaced) {
    last = {};
    map.draw([]);
    map.reveal(ends.filter(({ point, problem }) => point && !problem).map(({ point }) => point));
    const hint = unplaced === "to" ? "Now click or type where to go." : "Click two points on the map, or type two streets, to see the routes that drivers take.";
    return ends.find(({ problem }) => problem)?.problem ?? [el("p.hint", hint)];
  }

  if (isNew) {
    const [from, to] = ends.map(({ point }) => point.join());
    const answer = await get("api/routes", { from, to, at, driver, k, why: true }, signal);
    if (question !== last.question || map.isAdrift) map.reveal(answer.features.flatMap((route) => route.geometry.coordinates));
    last = { question, ends, answer };
  }
  const { features, fastest } = last.answer;
  const routes = features.map(({ properties, geometry }) => (
    { ...properties, geometry, key: String(properties.rank), colour: rankColour(properties.rank) }
  ));
  if (fastest) routes.push({ ...fastest.properties, geometry: fastest.geometry, key: FASTEST, colour: INK });
  const chosen = routes.find((route) => route.key === state.route) ?? routes[0];

  map.draw([...routes.filter((route) => route !== chosen).reverse(), chosen].map(({ geometry, key, colour }) => ({
    geometry, key, colour, dashed: key === FASTEST, width: (key === FASTEST ? 2.2 : 4.5) * (key === chosen.key ? 1.6 : 1),
  })));
  return [
    driver && !network.drivers.includes(driver) && el("p.problem", `No trip of the driver “${driver}” is known, so these are the whole fleet’s routes.`),
    ...cards(routes, chosen),
  ];
}
