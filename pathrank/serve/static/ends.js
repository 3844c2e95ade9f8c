// The ends of a query: from what was clicked or typed to a point near a road, or to what is wrong with it.

import { button, el, get, keyed, problem } from "./common.js";
import { change } from "./state.js";

const COORDINATES = /^\(?\s*([-+]?\d*\.?\d+)°?\s*[,;\s]\s*([-+]?\d*\.?\d+)°?\s*\)?$/;

export const coordinatesIn = (text) => text?.replaceAll("−", "-").match(COORDINATES)?.slice(1).map(Number);

/** Gives any of: a `point` to mark, the `street` there, and a `question` to show instead of routes. */
export async function findEnd(stop, { has_names }, signal) {
  if (!stop.text) return {};
  const numbers = coordinatesIn(stop.text);
  if (numbers) return atPoint(stop, numbers, signal);
  return has_names ? byName(stop, signal) : { question: [problem(`This map has no street names. Click it to place ${stop.letter}, or type LON,LAT.`)] };
}

async function atPoint(stop, [lon, lat], signal) {
  const near = await get("api/streets/nearest", { lon, lat }, signal);
  if (near) return { point: [lon, lat], street: near.name };
  if (await get("api/streets/nearest", { lon: lat, lat: lon }, signal)) {
    return { question: [
      problem(`The numbers of ${stop.letter} look swapped: the longitude comes first.`),
      choice("button.action", stop, [lat, lon], `Use ${lat},${lon}`),
    ] };
  }
  return Math.abs(lon) <= 180 && Math.abs(lat) <= 90
    ? { point: [lon, lat], question: [problem(`${stop.letter} is too far from any road. Click to place it again.`)] }
    : { question: [problem(`${stop.letter} is not a longitude and a latitude in degrees. Click the map to place it.`)] };
}

/** Only a whole name that fits one street is taken without asking. */
async function byName(stop, signal) {
  const found = await get("api/streets", { search: stop.text }, signal);
  if (!found.length) return { question: [problem(`No street or crossing fits “${stop.text}”. Try fewer letters, or click the map to place ${stop.letter}.`)] };
  const [only, ...others] = found.filter((street) => street.is_exact);
  if (only && !others.length) {
    const hasHouseNumber = stop.text.match(/\d+/g)?.some((digits) => !only.name.includes(digits));
    return { point: only.point, street: hasHouseNumber ? `The middle of ${only.name}, as house numbers are not known` : only.name };
  }
  const row = ({ name, near, point }) => el("li", choice("button.row", stop, point, el("span", el("b", name), near && el("small", `near ${near}`))));
  return { question: [el("h3", `Where is ${stop.letter}?`), el("ul.streets", found.map(row))] };
}

function choice(selector, { name }, point, label) {
  const place = point.map((degrees) => +degrees.toFixed(6)).join();
  return keyed(`${name} ${place}`, button(selector, () => change({ [name]: place, route: "" }), label));
}
