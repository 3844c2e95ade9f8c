// Which model answers, and how each did on trips that it had not seen, beside the baselines.

import { GREY, command, count, el, facts, get, plural, problem, rankColour, signed, styled } from "./common.js";
import { byDay, loads, versions } from "./history.js";

export const modelView = { show };

async function show(state, { map, signal }) {
  map.draw({});
  map.mark([]);
  const [stored, days, upkeep] = await Promise.all([get("api/models", { versions: true }, signal), get("api/quality", {}, signal), get("api/upkeep", {}, signal)]);
  const models = stored.filter((model) => model.answers || model.is_active || model === stored.findLast(({ name }) => name === model.name));
  const answering = models.find((model) => model.answers);
  const active = models.find((model) => model.is_active);
  const isAmbiguous = (model) => models.some((other) => other !== model && other.name === model.name);
  const judged = models.filter((model) => model.training_figures.test && model.training_figures.baselines)
    .map((model) => (isAmbiguous(model) ? { ...model, name: `${model.name}, id ${model.id}` } : model));
  return [
    el("h2", `“${answering.name}” answers here`),
    active && active !== answering && el("p.byline", `This server was told to rank by it. Elsewhere the active model, “${active.name}” (id ${active.id}), answers.`),
    upkeep.problems.map(problem),
    (upkeep.next_step || !judged.length) && nextStep(upkeep, judged.length > 0),
    judged.length > 0 && comparison(judged, answering),
    byDay(days),
    versions(stored),
    loads(upkeep),
  ];
}

/** The step is the one that `pathrank status` names. */
function nextStep({ next_step, usable_trips }, isTrained) {
  const isShort = next_step?.startsWith("ingest");
  return el(
    "p.next",
    isShort && (usable_trips ? `${plural(usable_trips, "usable trip")} ${usable_trips === 1 ? "is" : "are"} too few to learn from. ` : "No trip is there to learn from. "),
    !isShort && !isTrained && "No trained model is stored, so there is nothing to compare. ",
    next_step && ["Next: ", command(next_step)],
  );
}

/** Each leg of a round is judged as a route. Models of earlier releases counted only the routes, and called them trips. */
function heldOut({ trips, routes }) {
  if (!routes) return plural(trips, "held-out route");
  return routes === trips ? plural(trips, "held-out trip") : `${plural(routes, "route")} of ${plural(trips, "held-out trip")}`;
}

function comparison(judged, answering) {
  // Only models that were judged on the same trips share a plot, and those have the same baselines.
  const trials = Map.groupBy(judged.toSorted((a, b) => b.answers - a.answers || b.id - a.id), (model) => JSON.stringify(model.training_figures.baselines));
  const [peers, ...others] = trials.values();
  return [
    el("p.byline", `Mean similarity to the driven route, 0 to 1, on ${heldOut(peers[0].training_figures.test)}, at the last full training.`),
    el("h3", "The first route, against the fastest"),
    firstRoutes(peers, answering),
    el("h3", "The best of three, against the first"),
    plot(peers.map((model) => ({ ...model, value: model.training_figures.test.best_of_3, reference: model.training_figures.test.top1 }))),
    ...others.flatMap((trial) => [el("h3", `The first route, on another sample: ${heldOut(trial[0].training_figures.test)}`), firstRoutes(trial, answering)]),
    peers[0].answers && el("h3", "The model that answers"),
    peers[0].answers && facts(
      ["Learned from", `${count(answering.trips_seen)} trips`],
      ownFigure(answering.figures),
    ),
    el("p.note", "The figures come from the last full training, by a fit that saw no test trip. ", command("evaluate"), " gives more, with intervals."),
  ];
}

function ownFigure({ validation, baselines, trial }) {
  if (validation) return ["Validation", `${validation.top1.toFixed(2)}, against ${baselines.fastest.validation.toFixed(2)} for the fastest route`];
  return ["In its update's trial", trial ? `${trial.top1.toFixed(2)}, on ${plural(trial.trips, "new trip")}` : "no new trip was held out"];
}

function firstRoutes(models, answering) {
  const { baselines } = models[0].training_figures;
  const reference = baselines.fastest.test;
  return plot([
    ...Object.entries(baselines).map(([name, { test }]) => ({ name, value: test, reference, isBaseline: true, answers: name === answering.name })),
    ...models.map((model) => ({ ...model, value: model.training_figures.test.top1, reference })),
  ]);
}

function plot(rows) {
  return el("div.plot", rows.sort((a, b) => b.value - a.value).map(({ name, value, reference, answers, isBaseline }) => styled(
    el(answers ? "div.answers" : "div", el("span", name), el("span.track", el("i")), el("b", value.toFixed(2)),
      el("small", name !== "fastest" && signed(value - reference))),
    { share: value, reference, colour: answers ? rankColour(1) : isBaseline ? GREY : "#8fa6ee" },
  )));
}
