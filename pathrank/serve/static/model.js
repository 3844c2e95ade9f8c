// How each model did on trips that it had not seen, beside the baselines.

import { GREY, count, el, facts, get, plural, rankColour, signed, styled } from "./common.js";

export async function modelView(state, { map, signal }) {
  map.onClick = () => {};
  const models = await get("api/models", {}, signal);
  const active = models.find((model) => model.is_active);
  const judged = models.filter((model) => model.figures.test && model.figures.baselines);
  const head = [el("h2", `“${active?.name}” is active`)];
  if (!judged.length) return [...head, el("p.hint", "No model has been trained, so there is nothing to compare yet.")];

  // Only models that were judged on the same trips share a plot, and those have the same baselines.
  const { baselines, test } = (judged.includes(active) ? active : judged.at(-1)).figures;
  const peers = judged.filter((model) => JSON.stringify(model.figures.baselines) === JSON.stringify(baselines));
  const colour = (name) => (name === active?.name ? rankColour(1) : name in baselines ? GREY : "#8fa6ee");
  const fastest = baselines.fastest.test;
  const first = [
    ...Object.entries(baselines).map(([name, figures]) => [name, figures.test, fastest]),
    ...peers.map(({ name, figures }) => [name, figures.test.top1, fastest]),
  ];
  const bestOfThree = peers.map(({ name, figures }) => [name, figures.test.best_of_3, figures.test.top1]);
  const plot = (rows) => el("div.plot", rows.sort((a, b) => b[1] - a[1]).map(([name, value, reference]) => styled(
    el("div", el("span", name), el("span.track", el("i")), el("b", value.toFixed(2)),
      el("small", name !== "fastest" && signed(value - reference))),
    { share: value, reference, colour: colour(name) },
  )));

  return [
    ...head,
    el("p.byline", `Mean similarity to the driven route, 0 to 1, on ${plural(test.trips, "held-out trip")}.`),
    el("h3", "The first route, against the fastest"),
    plot(first),
    el("h3", "The best of three, against the first"),
    plot(bestOfThree),
    judged.includes(active) && el("h3", "The active model"),
    judged.includes(active) && facts(
      ["Learned from", `${count(active.trips_seen)} trips`],
      ["Trained", new Date(active.created_at).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" })],
      ["Validation", `${active.figures.validation.top1.toFixed(2)}, against ${baselines.fastest.validation.toFixed(2)} for the fastest route`],
    ),
    el("p.note", "The figures come from a fit that saw no test trip. ", el("code", "pathrank evaluate"), " gives more, with intervals."),
  ];
}
