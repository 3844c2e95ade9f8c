// The stored versions of the models, and how the active one did on each day's new trips.

import { count, el, percent, plural } from "./common.js";

const [WIDTH, HEIGHT, LEFT, TOP] = [340, 84, 36, 6];
const DAY = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });

export function byDay(days) {
  const charts = [
    ["Agreement with the driven routes", "agreement", "scored_trips", (value) => value.toFixed(2)],
    ["Error of the expected time", "time_error", "timed_trips", percent],
  ].flatMap(([title, measure, trips, format]) => {
    const points = days.filter((day) => day[measure] !== null).map((day) => ({ time: Date.parse(day.day), value: day[measure], trips: day[trips] }));
    return points.length ? [el("h3", `${title}, by day`), chart(title, points, format)] : [];
  });
  return charts.length
    ? [...charts, el("p.note", "Each day’s trips were scored before anything learned from them. A faint dot rests on under 20 trips.")]
    : [el("h3", "By day"), el("p.note", "Once ", el("code", "pathrank update"), " has added trips, each day’s agreement and time error show here.")];
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function chart(title, points, format) {
  const [first, last] = [points[0], points.at(-1)];
  const most = Math.max(0.1, Math.ceil(10 * Math.max(...points.map(({ value }) => value))) / 10);
  const x = (time) => LEFT + 6 + (WIDTH - LEFT - 12) * (first === last ? 1 : (time - first.time) / (last.time - first.time));
  const y = (value) => TOP + (HEIGHT - TOP - 18) * (1 - value / most);
  const describe = ({ time, value, trips }) => `${DAY.format(time)}: ${format(value)}, on ${plural(trips, "trip")}`;
  return svg(
    "svg", { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${title}. ${describe(last)}` },
    ...[0, most / 2, most].flatMap((value) => [
      svg("line", { x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) }),
      svg("text", { x: LEFT - 5, y: y(value) + 4, "text-anchor": "end" }, format(value)),
    ]),
    svg("text", { x: LEFT, y: HEIGHT - 2 }, first === last ? "" : DAY.format(first.time)),
    svg("text", { x: WIDTH, y: HEIGHT - 2, "text-anchor": "end" }, describe(last)),
    svg("polyline", { points: points.map(({ time, value }) => `${x(time)},${y(value)}`).join(" ") }),
    ...points.map((point) => svg("circle", { cx: x(point.time), cy: y(point.value), r: 3, opacity: point.trips < 20 ? 0.35 : 1 }, svg("title", {}, describe(point)))),
  );
}

export function versions(models, timeZone) {
  const clock = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short", timeZone });
  const row = ({ id, name, created_at, trips_seen, answers, is_active, is_pinned, verdict }) => el(
    "li.row",
    el("span", el("b", name), ` id ${id}`, el("small", `${clock.format(new Date(created_at))} · ${count(trips_seen)} trips`), verdict && el("small", verdict)),
    (answers || is_active) && el("small.tag.good", is_active ? `active${is_pinned ? ", pinned" : ""}` : "answers here"),
  );
  return [
    el("h3", "Versions"),
    el("ul.versions", models.toReversed().map(row)),
    el("p.note", el("code", "pathrank activate ID"), " chooses one, and ", el("code", "pathrank rollback"), " returns to the one before."),
  ];
}
