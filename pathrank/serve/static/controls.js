// The forms. They write to the URL, and the URL writes back only what changed, so that typing is not lost.

import { COMPASS, today } from "./common.js";
import { MOST_STOPS, change, changeStops, read, stopsOf } from "./state.js";

export const EXCLUSIONS = ["toll", "ferry", "motorway"];
export const smallScreen = matchMedia("(max-width: 760px), (max-height: 560px)"); // as in style.css
// What an input's new value makes meaningless.
const OUTDATES = { search: { trip: "", page: "" }, preference: {}, reach: {} };
const byId = (id) => document.getElementById(id);
const [time, date] = ["time", "date"].map(byId);
let shown = {};
let shownTime, timeBeingTyped;

export function bindControls() {
  for (const form of document.forms) {
    form.onsubmit = (event) => event.preventDefault();
    form.onchange = ({ target }) => target.name && readInput(target);
  }
  for (const tab of document.querySelectorAll("nav button")) tab.onclick = () => change({ view: tab.dataset.view });
  // Escape empties a search, which fires no change.
  document.querySelector("[name=search]").oninput = ({ target }) => target.value || readInput(target);
  // Nor does a half-typed time.
  for (const input of [time, date]) input.onchange = input.onblur = readTime;
  byId("now").onclick = () => change({ at: read().at === "now" ? "" : "now", arrive: "", route: "" });
  byId("swap").onclick = () => changeStops((stops) => stops.toReversed());
  byId("clear").onclick = () => changeStops(() => []);
  byId("add-stop").onclick = () => changeStops((stops) => [...stops, {}]);
  byId("headings").append(...COMPASS.map((name) => new Option(name, name)));
  // Dragging a marker takes no focus, so what was typed would never count.
  byId("map").addEventListener("pointerdown", () => document.querySelector("input:focus")?.blur());
  smallScreen.onchange = () => (byId("options").open = !smallScreen.matches || byId("options").contains(document.activeElement));
  smallScreen.onchange();
}

function readInput({ name, type, checked, value }) {
  change({ [name]: type === "checkbox" ? checked && "on" : value.trim(), ...OUTDATES[name] ?? { route: "" } });
}

export function fillControls(state, view, isLink) {
  for (const tab of document.querySelectorAll("nav button")) tab.ariaCurrent = tab.dataset.view === view;
  for (const form of document.querySelectorAll("form[data-view]")) form.hidden = form.dataset.view !== view;
  const stops = stopsOf(state);
  const hasNewRows = stops.length !== byId("stops").children.length;
  if (hasNewRows) byId("stops").replaceChildren(...stops.map(stopRow));
  for (const input of document.querySelectorAll("form [name]")) {
    input.disabled = stops.length > 2 && "twoEnds" in input.dataset && !state[input.name];
    if (!isLink && !hasNewRows && state[input.name] === shown[input.name]) continue;
    if (input.type === "checkbox") input.checked = Boolean(state[input.name]);
    else input.value = state[input.name] ?? "";
  }
  byId("add-stop").disabled = stops.length === MOST_STOPS;
  byId("now").ariaPressed = state.at === "now";
  byId("chosen").textContent = [
    state.at?.replace("T", " "), state.driver, state.from_heading && `heading ${state.from_heading}`,
    ...EXCLUSIONS.map((kind) => state[`no_${kind}`] && `no ${kind}`),
  ].filter(Boolean).join(" · ");
  shown = state;
}

function stopRow({ name, letter }, place, stops) {
  const row = byId("stop").content.firstElementChild.cloneNode(true);
  const [badge, where, stay, remove, street] = row.children;
  Object.assign(badge, { textContent: letter, className: `end ${name}` });
  Object.assign(where, { name, ariaLabel: ["From", "To"][place] ?? `Stop ${letter}` });
  Object.assign(stay, { name: `${name}_stay`, ariaLabel: `Minutes at ${letter}`, hidden: place === 0 || place === stops.length - 1 });
  Object.assign(remove, { ariaLabel: `Remove ${letter}`, hidden: stops.length === 2, onclick: () => changeStops((all) => all.toSpliced(place, 1)) });
  street.id = `${name}-street`;
  return row;
}

/** Show the time as the server understood it, since a link may spell it otherwise or give an offset. */
export function fillTime({ at }, { local_time, refusal }, isLink) {
  const local = local_time ?? "";
  const isBeingTyped = [time, date].includes(document.activeElement);
  if (isLink || ((local || shownTime?.at === "now") && local !== shownTime?.local && !isBeingTyped)) {
    [date.value, time.value = ""] = local.split("T");
    complain(refusal);
  }
  shownTime = { at, local };
}

function readTime({ target, type }) {
  if (target === time && time.value && !date.value && !date.validity.badInput) date.value = today();
  // A year is typed by way of 0002, 0020 and 0202.
  const isYearBegun = date.validity.rangeUnderflow;
  const at = time.value && date.value && !isYearBegun ? `${date.value}T${time.value}` : "";
  const isBegun = [time, date].some((input) => input.value || input.validity.badInput);
  if (type === "change" && isYearBegun) return;
  complain(isBegun && !at && `The ${time.value ? "date" : "time of day"} is not complete, so no time is set.`);
  // All that is typed into one field is one step for Back.
  const amends = timeBeingTyped === target;
  if ((type === "change" || isYearBegun) && at !== (read().at ?? "")) {
    change({ at, route: "" }, { amends });
    timeBeingTyped = target;
  }
  if (type === "blur") timeBeingTyped = undefined;
}

function complain(message) {
  Object.assign(byId("time-problem"), { hidden: !message, textContent: message || "" });
}
