// The two ends of a query: from what was clicked or typed to a point near a road, or to what is wrong with it.

import { button, el, get } from "./common.js";
import { change } from "./state.js";

const LETTERS = { from: "A", to: "B" };
const COORDINATES = /^\(?\s*([-+]?\d*\.?\d+)°?\s*[,;\s]\s*([-+]?\d*\.?\d+)°?\s*\)?$/;

/** Gives any of: a `point` to mark, the `street` there, and a `problem` to show instead of routes. */
export async function findEnd(end, text, signal) {
  if (!text) return {};
  const numbers = text.replaceAll("−", "-").match(COORDINATES)?.slice(1).map(Number);
  return numbers ? atPoint(end, numbers, signal) : byName(end, text, signal);
}

async function atPoint(end, [lon, lat], signal) {
  const near = await get("api/streets/nearest", { lon, lat }, signal);
  if (near) return { point: [lon, lat], street: near.name };
  if (await get("api/streets/nearest", { lon: lat, lat: lon }, signal)) {
    return { problem: [
      el("p.problem", `The numbers of ${LETTERS[end]} look swapped: the longitude comes first.`),
      choice("button.action", end, [lat, lon], `Use ${lat},${lon}`),
    ] };
  }
  return Math.abs(lon) <= 180 && Math.abs(lat) <= 90
    ? { point: [lon, lat], problem: [el("p.problem", `${LETTERS[end]} is too far from any road. Click to place it again.`)] }
    : { problem: [el("p.problem", `${LETTERS[end]} is not a longitude and a latitude in degrees. Click the map to place it.`)] };
}

async function byName(end, search, signal) {
  const found = await get("api/streets", { search }, signal);
  const exact = found.filter((street) => street.is_exact);
  const [only, ...others] = exact.length ? exact : found;
  if (!only) return { problem: [el("p.problem", `No street or crossing fits “${search}”. Try fewer letters, or click the map to place ${LETTERS[end]}.`)] };
  if (!others.length) return { point: only.point, street: only.name };
  const row = ({ name, near, point }) => el("li", choice("button.row", end, point, el("span", el("b", name), near && el("small", `near ${near}`))));
  return { problem: [el("h3", `Where is ${LETTERS[end]}?`), el("ul.streets", found.map(row))] };
}

function choice(selector, end, point, label) {
  const element = button(selector, () => change({ [end]: point.map((degrees) => +degrees.toFixed(6)).join(), route: "" }), label);
  element.dataset.key = point.join();
  return element;
}
