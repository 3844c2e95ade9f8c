// A card for each route, and why it ranks where it does.

import { button, distance, el, facts, minutes, percent, plural, signed, styled } from "./common.js";
import { change } from "./state.js";

export const FASTEST = "fastest";
const LEAST_KNOWN_SHARE = 0.5;

/** `departure` is the server's, and `timeZone` that of the roads. */
export function cards(routes, chosen, departure, timeZone) {
  const [first] = routes;
  const range = (route) => timeRange(route, departure.depart_at, timeZone);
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

function timeRange({ travel_time_p10_s, travel_time_p90_s }, departAt, timeZone) {
  if (!travel_time_p90_s) return undefined;
  const [least, most] = [Math.floor(travel_time_p10_s / 60), Math.ceil(travel_time_p90_s / 60)];
  if (!departAt) return `${least}–${most} min`;
  const clock = (minute) => new Date(Date.parse(departAt) + 60_000 * minute).toLocaleTimeString("en-GB", { timeStyle: "short", timeZone });
  return `Arrive ${clock(least)}–${clock(most)}`;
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
    ),
    typeof score === "number" && el("span.score", el("b", score.toFixed(2)), el("small", "score")),
  );
  head.ariaExpanded = isChosen;
  head.dataset.key = route.key;
  return styled(el(isFastest ? "li.card.fastest" : "li.card.route", head, isChosen && reasons(route, routes)), { colour: route.colour });
}

/** Why a route stands below one that it beats in a figure. */
function place(route, routes) {
  const beaten = (figure) => routes.find((other) => other.rank < route.rank && route[figure]?.toFixed(2) > other[figure]?.toFixed(2));
  if (beaten("chance")?.rank === 1) return "Driven exactly more often than route 1, but further from what other drivers do";
  const other = beaten("score") ?? beaten("chance");
  return other && `After route ${other.rank}, as it adds less to the routes above it`;
}

const cost = ({ why }) => why.road_cost_s + why.turn_cost_s;

function reasons(route, routes) {
  const { why } = route;
  const hasLearnedCosts = why.roads.length > 0;
  // The first route is set against the fastest or, if it is the fastest, against the second. The rest face the first.
  const others = routes.filter((other) => other !== route && other.same_as_rank !== 1);
  const rival = route === routes[0] ? others.find((other) => other.key === FASTEST) ?? others[0] : routes[0];
  const most = Math.max(...routes.map(cost));
  const part = (selector, cost_s) => styled(el(selector), { share: cost_s / most });
  return el(
    "div.why",
    hasLearnedCosts && rival && route.same_as_rank !== 1 && el("p", comparison(route, rival)),
    facts(
      hasLearnedCosts && [
        "Feels like",
        el("span.bar", part("i", why.road_cost_s), part("i.pale", why.turn_cost_s)),
        `${minutes(why.road_cost_s)} of roads + ${minutes(why.turn_cost_s)} of junctions`,
      ],
      hasLearnedCosts ? ["Roads", why.roads.map(verdict)] : ["Turns", why.turns],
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
  const against = (extra_s, less, more) => (Math.abs(extra_s) < 3 ? "as long" : `${minutes(Math.abs(extra_s))} ${extra_s < 0 ? less : more}`);
  const takes = against(route.travel_time_s - rival.travel_time_s, "less", "more");
  const feels = against(cost(route) - cost(rival), "shorter", "longer");
  const turns = route.why.turns - rival.why.turns;
  const turning = turns ? plural(Math.abs(turns), turns < 0 ? "fewer turn" : "more turn") : "as many turns";
  const isOverruled = route.rank && rival.rank && (cost(route) - cost(rival)) * Math.sign(route.rank - rival.rank) <= -3;
  return [
    `Against ${rival.rank ? `route ${rival.rank}` : "the fastest route"} it takes ${takes}, has ${turning}, and `,
    el("b", `feels ${feels}`),
    " to drivers.",
    isOverruled && " Other evidence outweighs that.",
  ];
}

function verdict({ name, road_class, length_m, felt_ratio, trips }) {
  const row = el(
    "span.road",
    el("span", name ?? `Unnamed ${road_class.replaceAll("_", " ")}`),
    el("small", plural(trips, "trip")),
    el(felt_ratio < 1 ? "b.favoured" : "b.avoided", `×${felt_ratio.toFixed(2)}`),
  );
  row.title = `${distance(length_m)} on which a minute weighs as much as ${felt_ratio.toFixed(2)} on a usual road`;
  return row;
}
