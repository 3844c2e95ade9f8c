// The state of the roads: closures, and traffic that is slower than usual. Both are drawn, and listed for the keyboard.

import { button, dateTime, el, keyed, plural } from "./common.js";

const [CLOSURES_LISTED, SLOW_ROADS_LISTED] = [20, 5];
const roadName = ({ name, road_id }) => name ?? `Road ${road_id}`;

/** From the server's two answers, either of which may be a refusal. `when` is in words. */
export function roadState(map, when, { features: closed = [] }, { features: timed = [] }) {
  const closures = closed.map(({ geometry, properties: { ends_at, note, speed_factor, ...road } }) => ({
    geometry, title: `${roadName(road)} is ${speed_factor ? "slowed" : "closed"}${ends_at ? ` until ${dateTime(ends_at)}` : ""}`, text: note ?? "",
  }));
  const traffic = timed.map(({ geometry, properties }) => ({
    geometry, ...properties, title: roadName(properties),
    text: `${properties.is_jammed ? "Jammed: it" : "It"} takes ${properties.time_factor.toFixed(1)} times as long as usual`,
  })).filter(({ time_factor }) => time_factor > 1).sort((a, b) => a.time_factor - b.time_factor);
  const slowest = [...Map.groupBy(traffic.toReversed(), ({ title }) => title).values()].map(([worst]) => worst);

  const row = ({ geometry, title, text }) => {
    const points = geometry.type === "LineString" ? geometry.coordinates : geometry.coordinates.flat();
    const showIt = () => {
      map.unpin();
      map.reveal(points, { zoomIn: true });
    };
    return el("li", keyed(`${points[0]} ${points.at(-1)}`, button("button.row", showIt, el("span", title, el("small", text)))));
  };
  const list = (kind, things, most, words) => (things.length ? [
    el(`p.note.${kind}`, el(`i.key.${kind}`), words, things.length > most && ` Here are ${most}:`),
    el(`ul.places.${kind}`, things.slice(0, most).map(row)),
  ] : []);
  return {
    overlays: { closures, traffic },
    nodes: [
      ...list("slow", slowest, SLOW_ROADS_LISTED, `${plural(slowest.length, "road")} slower than usual ${when}.`),
      ...list("closed", closures, CLOSURES_LISTED, `${plural(closures.length, "closure")} ${when}, which the routes allow for.`),
    ],
  };
}
