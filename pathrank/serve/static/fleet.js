// The vehicles where they are now, and how their journeys go.

import { GREY, INK, button, clock, clockRange, command, count, dateTime, distance, el, get, keyed, plural, rankColour, sentence, styled } from "./common.js";
import { roadState } from "./roads.js";
import { change, read } from "./state.js";

const ALARM = "#c2185b";
const DAY_MS = 86_400_000;
const needsALook = ({ is_late, is_off_route }) => is_late || is_off_route;
const choose = (vehicle) => change({ vehicle: vehicle === read().vehicle ? "" : vehicle });
let framedId;

export const fleetView = { show, click: (key) => change({ vehicle: key }), isLive: () => true };

async function show(state, { map, signal }) {
  const [{ vehicles, is_behind }, ...ofRoads] = await Promise.all(["fleet", "closures", "traffic"].map((kind) => get(`api/${kind}`, {}, signal)));
  const roads = roadState(map, "now", ...ofRoads);
  const isChosen = (one) => one.driver_id === state.vehicle;
  const colour = (one) => (needsALook(one) ? ALARM : one.status === "under way" ? rankColour(1) : one.status === "silent" ? GREY : INK);
  const chosen = vehicles.filter(isChosen);
  const stacked = [...vehicles.filter((one) => !isChosen(one)).reverse(), ...chosen];

  map.draw({
    ...roads.overlays,
    lines: stacked.filter(({ route }) => route).map((one) => ({
      geometry: one.route, key: one.driver_id, colour: rankColour(1), dashed: one.status === "silent",
      width: isChosen(one) ? 6 : needsALook(one) ? 2.2 : 1.2, opacity: isChosen(one) ? 1 : chosen.length ? 0.2 : 0.6,
    })),
    vehicles: stacked.filter(({ position }) => position).map((one) => ({
      geometry: one.position, key: one.driver_id, colour: colour(one), title: one.driver_id, text: [outlook(one), delay(one)].filter(Boolean).join(" · "),
      radius: isChosen(one) ? 8 : 5.5, label: isChosen(one) || needsALook(one) ? one.driver_id : "",
    })),
  });
  map.mark([{ name: "to", letter: "B", point: chosen[0]?.destination?.coordinates }], { draggable: false });
  if (state.vehicle !== framedId || map.isAdrift) {
    // One tracker that is far off would shrink the town to a dot, so only a chosen vehicle moves the map.
    map.reveal(chosen.flatMap(({ position, destination, route }) => [position?.coordinates, destination?.coordinates, ...route?.coordinates ?? []]).filter(Boolean));
  }
  framedId = state.vehicle;

  const row = (one) => {
    const tags = [one.is_late && "late", one.is_off_route && "off route", ["silent", "no route"].includes(one.status) && one.status].filter(Boolean);
    const element = button(
      "button.row.vehicle",
      () => choose(one.driver_id),
      styled(el("i.key.vehicle"), { colour: colour(one) }),
      el("span", el("b", one.driver_id), el("i.delay", delay(one)), el("small", outlook(one)), one.note && el("small.warning", sentence(one.note))),
      tags.length > 0 && el("small.tag", tags.join(", ")),
    );
    element.ariaPressed = isChosen(one);
    return el("li", keyed(JSON.stringify([one.driver_id, one.journey_id]), element));
  };
  return [
    // These stay in place when empty, so that the list below is not drawn anew.
    el("div", is_behind && el("p.problem", "Positions are waiting, so journeys and traffic are out of date. Keep ", command("live"), " running.")),
    vehicles.length > 0 ? summary(vehicles) : el("div"),
    el("div", roads.overlays.traffic.length > 0 && el("p.byline", el("i.key.slow"), "Roads that are slower than usual, up to a jam")),
    el("ul.vehicles", vehicles.map(row)),
    !vehicles.some(({ position }) => position) && howToSend(),
    vehicles.length > 0 && (vehicles.some(({ journey_id }) => journey_id)
      ? el("p.note", "Eight vehicles in ten arrive within the range. A delay is against the journey’s first estimate.")
      : el("p.note", "A row in ", el("code", "pathrank.journey"), " gives a vehicle a destination, and with it a route and an arrival.")),
    roads.nodes,
  ];
}

function summary(vehicles) {
  const tally = (words, fits) => vehicles.some(fits) && ` · ${count(vehicles.filter(fits).length)} ${words}`;
  return el(
    "p.lead",
    el("b", plural(new Set(vehicles.map(({ driver_id }) => driver_id)).size, "vehicle")),
    tally("under way", ({ status }) => status === "under way"),
    tally("late", ({ is_late }) => is_late),
    tally("off route", ({ is_off_route }) => is_off_route),
    tally("silent", ({ status }) => status === "silent"),
  );
}

const delay = ({ delay_s }) => Math.abs(delay_s) >= 60 && `${Math.round(Math.abs(delay_s) / 60)} min ${delay_s > 0 ? "behind" : "ahead"}`;

function outlook({ status, recorded_at, arrive_at, arrive_p10_at, arrive_p90_at, length_m }) {
  const time = (moment) => (Date.now() - Date.parse(moment) < DAY_MS / 2 ? clock(moment) : dateTime(moment));
  if (status === "under way") return `Arrives ${arrive_p90_at ? clockRange(arrive_p10_at, arrive_p90_at) : clock(arrive_at)} · ${distance(length_m)} left`;
  if (status === "arrived") return `Arrived ${time(arrive_at)}`;
  if (!recorded_at) return "No position yet";
  return `Seen ${time(recorded_at)}${{ "no journey": " · no journey", "waiting": " · its route is not known yet" }[status] ?? ""}`;
}

function howToSend() {
  return el(
    "div.how",
    el("p", "No vehicle has sent a position. Have your trackers insert them:"),
    el("pre", "INSERT INTO pathrank.vehicle_position\n  (driver_id, recorded_at, geom)\nVALUES ('van 7', now(),\n  ST_Point(LON, LAT, 4326));"),
    el("p", "Keep ", command("live"), " running, which can also poll a table of yours. ", command("demo --live"), " drives a simulated fleet."),
  );
}
