// A drive through three stops or more, leg by leg.

import { button, clock, clockRange, dateTime, distance, el, keyed, minutes, problem, rankColour, sentence, styled } from "./common.js";
import { change } from "./state.js";

const FOR_TWO_ENDS = { arrive: "“arrive by”", driver: "the driver", from_heading: "the heading" };

export async function tour(state, stops, ask) {
  const stays = stops.map(({ stay = "" }, place) => (place > 0 && place < stops.length - 1 ? Number(stay.replace(",", ".")) : 0));
  const unclear = stops.find((_, place) => !(stays[place] >= 0 && stays[place] <= 7 * 24 * 60));
  if (unclear) return { nodes: [problem(`The stay at ${unclear.letter} is a number of minutes, up to a week`)] };
  const { features, refusal } = await ask({ service_s: stays.map((stay) => Math.round(60 * stay)).join(";") });
  if (refusal) return { nodes: [problem(refusal)] };

  const legs = features.map(({ properties, geometry }) => ({ ...properties, geometry, key: String(properties.leg), colour: rankColour(properties.leg) }));
  const [first, last] = [legs[0], legs.at(-1)];
  const total = (figure) => legs.reduce((sum, leg) => sum + leg[figure], 0);
  const ignored = Object.entries(FOR_TWO_ENDS).filter(([name]) => state[name]).map(([, words]) => words);
  const card = ({ leg, key, colour, note, length_m, travel_time_mean_s, arrive_at, arrive_p10_at, arrive_p90_at }) => styled(el(
    key === state.route ? "li.card.leg.chosen" : "li.card.leg",
    keyed(key, button(
      "button.head",
      () => change({ route: key }),
      el("span.badge", stops[leg].letter),
      el(
        "span.size",
        el("b", arrive_at ? clock(arrive_at) : "No time"),
        length_m !== null && ` ${minutes(travel_time_mean_s)}, ${distance(length_m)} from ${stops[leg - 1].letter}`,
        el("small", [
          arrive_p90_at && `Arrive ${clockRange(arrive_p10_at, arrive_p90_at)}`,
          stays[leg] && `stay ${stays[leg]} min`,
        ].filter(Boolean).join(" · ")),
        note && el("small.warning", sentence(note)),
      ),
    )),
  ), { colour });
  return {
    lines: legs.filter((leg) => leg.length_m).map(({ geometry, key, colour }) => ({ geometry, key, colour, width: key === state.route ? 7.2 : 4.5 }))
      .sort((a, b) => a.width - b.width),
    nodes: [
      ignored.length > 0 && problem(`A tour leaves out ${new Intl.ListFormat("en-GB").format(ignored)}`),
      el("p.lead", `Leave A on ${dateTime(first.depart_at)}.`, last.arrive_at && [" The drive is ", el("b", minutes(total("travel_time_mean_s"))), ` and ${distance(total("length_m"))}.`]),
      el("ol.cards", legs.map(card)),
      el("p.note", "Each leg is routed and timed at its own hour, and its time is the mean.", first.arrive_p90_at && " Eight tours in ten keep within each range."),
    ],
  };
}
