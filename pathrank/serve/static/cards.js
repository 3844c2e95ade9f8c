// A card for each route, and why it ranks where it does.

import { button, clockRange, distance, el, facts, keyed, minutes, percent, plural, sentence, signed, styled } from "./common.js";
import { change } from "./state.js";

export const FASTEST = "fastest";
const LEAST_KNOWN_SHARE = 0.5;
const LEAST_DIFFERENCE_S = 3; // that shows in tenths of a minute

export function cards(routes, chosen, departAt) {
  const [first] = routes;
  const range = (route) => timeRange(route, departAt);
  return [
    el("ol.cards", routes.map((route) => card(route, routes, range(route), route === chosen))),
    el(
      "p.note",
      first.score === null
        ? `Ranked by “${first.ranker}”, which gives no scores.`
        : "A score is the expected overlap, 0 to 1, with the route that a driver takes. "
          + "Route 1 has the highest; each next one adds the most for drivers who go another way.",
      range(first) && " Eight trips in ten keep within the range of times.",
    ),
  ];
}

function timeRange({ travel_time_p10_s, travel_time_p90_s }, departAt) {
  if (!travel_time_p90_s) return undefined;
  if (!departAt) return `${Math.floor(travel_time_p10_s / 60)}–${Math.ceil(travel_time_p90_s / 60)} min`;
  return `Arrive ${clockRange(...[travel_time_p10_s, travel_time_p90_s].map((time_s) => Date.parse(departAt) + 1000 * time_s))}`;
}

function card(route, routes, range, isChosen) {
  const isFastest = route.key === FASTEST;
  const score = route.score ?? route.why.score;
  const chance = typeof route.chance === "number" && `${route.chance < 0.005 ? "under 1%" : percent(route.chance)} drive just this`;
  const head = button(
    "button.head",
    () => change({ route: route.key }),
    el(isFastest ? "span.badge.dashed" : "span.badge", route.rank),
    el(
      "span.size",
      el("b", minutes(route.travel_time_s)),
      ` ${distance(route.length_m)} `,
      route.known_share < LEAST_KNOWN_SHARE && el("span.tag", "few past trips"),
      el("small.outlook", range && el("span", range, chance && " ·"), " ", chance && el("span", chance)),
      el("small.place", isFastest ? `Fastest by speed limits${route.same_as_rank ? `, same as route ${route.same_as_rank}` : ""}` : place(route, routes)),
      route.note && route.note !== routes[0].note && el("small.warning", sentence(route.note)),
    ),
    typeof score === "number" && el("span.score", el("b", score.toFixed(2)), el("small", "score")),
  );
  head.ariaExpanded = isChosen;
  return styled(el(isFastest ? "li.card.fastest" : "li.card.route", keyed(route.key, head), isChosen && reasons(route, routes)), { colour: route.colour });
}

/** Why a route stands below one that it beats in a figure. */
function place(route, routes) {
  const beaten = (figure) => routes.find((other) => other.rank < route.rank && route[figure]?.toFixed(2) > other[figure]?.toFixed(2));
  if (beaten("chance")?.rank === 1) return "Driven exactly more often than route 1, but further from what other drivers do";
  const other = beaten("score") ?? beaten("chance");
  return other && `After route ${other.rank}, as it adds less to the routes above it`;
}

// Costs have no scale of their own. Against the median road's, they are on that of the roads' ratios.
const feltParts = ({ why }) => [why.road_cost_s, why.turn_cost_s, why.other_cost_s ?? 0].map((cost_s) => cost_s / why.usual_cost_ratio);
const felt = (route, parts = 3) => feltParts(route).slice(0, parts).reduce((sum, part_s) => sum + part_s);

function reasons(route, routes) {
  const { why } = route;
  const hasLearnedCosts = why.roads.length > 0;
  // The first route is set against the fastest or, if it is the fastest, against the second. The rest face the first.
  const others = routes.filter((other) => other !== route && other.same_as_rank !== 1);
  const rival = route === routes[0] ? others.find((other) => other.key === FASTEST) ?? others[0] : routes[0];
  const most = Math.max(...routes.map((one) => felt(one)));
  const [roads_s, junctions_s, other_s] = feltParts(route);
  const hasOther = other_s >= LEAST_DIFFERENCE_S;
  const part = (selector, cost_s) => styled(el(selector), { share: cost_s / most });
  return el(
    "div.why",
    hasLearnedCosts && rival && route.same_as_rank !== 1 && el("p", comparison(route, rival)),
    facts(
      hasLearnedCosts && [
        "Feels like",
        el("span.bar", part("i", roads_s), part("i.pale", junctions_s), hasOther && part("i.other", other_s)),
        `${minutes(roads_s)} of roads + ${minutes(junctions_s)} of junctions`,
        hasOther && ` + ${minutes(other_s)} for jams, slowed roads or ends off the nearest road`,
      ],
      hasLearnedCosts ? ["Roads", why.roads.map(feltRoad)] : ["Turns", why.turns],
      ["Known", `${percent(route.known_share)} is on roads with 3 or more trips`],
      "precedents" in why && [
        "Past trips",
        why.precedents < 0.5
          ? "None passed near both ends"
          : `${percent(why.precedent_similarity)} overlap with ${plural(Math.round(why.precedents), "trip")} like this one`,
      ],
      "overlap" in why && ["Other routes", `${percent(why.overlap)} overlap with other likely routes`],
      "cost_score" in why && ["Score", `${why.cost_score.toFixed(2)} by roads, ${signed(why.score - why.cost_score)} by similar trips`],
    ),
  );
}

function comparison(route, rival) {
  const against = (extra_s, less, more) => (Math.abs(extra_s) < LEAST_DIFFERENCE_S ? "as long" : `${minutes(Math.abs(extra_s))} ${extra_s < 0 ? less : more}`);
  const takes = against(route.travel_time_s - rival.travel_time_s, "less", "more");
  // Only a candidate has the third part.
  const longer_s = [route, rival].every(({ why }) => "other_cost_s" in why) ? felt(route) - felt(rival) : felt(route, 2) - felt(rival, 2);
  const feels = against(longer_s, "shorter", "longer");
  const turns = route.why.turns - rival.why.turns;
  const turning = turns ? plural(Math.abs(turns), turns < 0 ? "fewer turn" : "more turn") : "as many turns";
  const [upper, lower] = route.rank === 1 ? [route, rival] : [rival, route];
  return [
    `Against ${rival.rank ? `route ${rival.rank}` : "the fastest route"} it takes ${takes}, has ${turning}, and `,
    el("b", `feels ${feels}`),
    " to drivers.",
    (route === upper ? longer_s : -longer_s) >= LEAST_DIFFERENCE_S && ` Route 1 still leads, because ${evidence(upper, lower)}.`,
  ];
}

/** What puts the first route above one that feels shorter. Each step of the score is tried in turn. */
function evidence(first, other) {
  const [own, its] = [first.why, other.why];
  const against = (figure) => `${percent(own[figure])} against ${percent(its[figure])}`;
  if (!("other_cost_s" in its)) return "the other is not among the model’s candidates";
  if (own.cost_score < its.cost_score) {
    return own.precedents >= 0.5 && own.precedent_similarity > its.precedent_similarity
      ? `it overlaps more with past trips between these ends: ${against("precedent_similarity")}`
      : `the network, which also reads the order of the roads and the driver’s habits, corrects its score by ${signed(own.score - own.cost_score)} and the other’s by ${signed(its.score - its.cost_score)}`;
  }
  if (own.overlap > its.overlap) return `it overlaps more with the other likely routes: ${against("overlap")}`;
  return `“${first.ranker}” weighs the roads in its own way`;
}

function feltRoad({ name, road_class, length_m, felt_ratio, trips }) {
  const row = el(
    "span.road",
    el("span", name ?? `Unnamed ${road_class.replaceAll("_", " ")}`),
    el("small", plural(trips, "trip")),
    el("b", `×${felt_ratio.toFixed(2)}`),
  );
  row.title = `${distance(length_m)} on which a minute weighs as much as ${felt_ratio.toFixed(2)} on a usual road`;
  return row;
}
