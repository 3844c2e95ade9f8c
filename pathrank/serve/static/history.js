// How the active model did on each day's new trips, the stored versions, and the loads.

import { command, count, dateTime, el, percent, plural } from "./common.js";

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
    : [el("h3", "By day"), el("p.note", "Once ", command("update"), " has added trips, each day’s agreement and time error show here.")];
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

/** A verdict is about a whole training, so its models stand together above it. */
export function versions(models) {
  const row = (model) => {
    const figures = Object.entries({ "top1": model.top1, "in its trial": model.top1_in_trial, "in use": model.top1_in_use })
      .filter(([, value]) => value !== null).map(([label, value]) => `${label} ${value.toFixed(3)}`);
    const tags = Object.entries({
      "active": model.is_active, "pinned": model.is_pinned, "answers here": model.answers && !model.is_active,
      "rollback returns to it": model.is_rollback_target,
    }).filter(([, applies]) => applies).map(([label]) => label);
    return el(
      "div.row",
      el("span", el("b", model.name), ` id ${model.id}`, el("small", figures.join(" · ")), model.knows_forgotten_trips && el("small.warning", "It knows forgotten trips.")),
      tags.length > 0 && el("small.tag.good", tags.join(", ")),
    );
  };
  const training = (together) => el(
    "li",
    el("small", together[0].trips_seen ? `${dateTime(together[0].created_at)} · from ${plural(together[0].trips_seen, "trip")}` : "From the map alone"),
    together.map(row),
    together[0].verdict && el("small.verdict", together[0].verdict),
  );
  const trainings = Map.groupBy(models.toReversed(), ({ fingerprint, verdict, trips_seen }) => JSON.stringify([trips_seen && fingerprint, verdict, trips_seen]));
  return [
    el("h3", "Versions"),
    el("ul.versions", [...trainings.values()].map(training)),
    el(
      "p.note",
      "top1 is the first route’s similarity on the test trips of a full training. An update’s trial and later use measure it on new trips. ",
      command("activate ID"), " chooses a version, and ", command("rollback"), " returns to the one before.",
    ),
  ];
}

export function loads({ loads: latest, load_count }) {
  const SOURCES_NAMED = 3;
  const row = ({ id, loaded_at, trips, sources, options, undone_sources, set_aside }) => {
    const names = sources.slice(0, SOURCES_NAMED).map((name) => name.split("/").at(-1) || "(name withheld)");
    const others = sources.length > SOURCES_NAMED && ` and ${count(sources.length - SOURCES_NAMED)} more`;
    return el("li", el(
      "div.row",
      el(
        "span",
        el("b", `Load ${id}`), ` · ${dateTime(loaded_at)} · ${plural(trips, "trip")}`,
        el("small", names.join(", "), others), el("small", options.join("; ")),
        set_aside.map((why) => el("small.warning", `Set aside: ${why}`)),
      ),
      undone_sources > 0 && el("small.tag", undone_sources < sources.length ? `${count(undone_sources)} undone` : "undone"),
    ));
  };
  return load_count > 0 && [
    el("h3", load_count > latest.length ? `The last ${latest.length} of ${plural(load_count, "load")}` : "Loads"),
    el("ul.loads", latest.map(row)),
    el("p.note", command("forget --load ID"), " undoes one."),
  ];
}
