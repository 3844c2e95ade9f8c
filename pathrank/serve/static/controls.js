// The forms. They write to the URL, and the URL writes back only what changed, so that typing is not lost.

import { change, read } from "./state.js";

// What an input's new value makes meaningless.
const OUTDATES = { search: { trip: "", page: "" }, preference: {} };
const inputs = [...document.querySelectorAll("input[name]")];
const [time, date] = ["time", "date"].map((id) => document.getElementById(id));
let shown = {};
let shownTime;

export function bindControls() {
  for (const form of document.forms) form.onsubmit = (event) => event.preventDefault();
  for (const tab of document.querySelectorAll("nav button")) tab.onclick = () => change({ view: tab.dataset.view });
  for (const input of inputs) {
    input.onchange = () => change({
      [input.name]: input.type === "checkbox" ? input.checked && "on" : input.value.trim(), ...OUTDATES[input.name] ?? { route: "" },
    });
  }
  // A half-typed time fires no change.
  for (const input of [time, date]) input.onchange = input.onblur = readTime;
  document.getElementById("now").onclick = () => change({ at: "now", route: "" });
  document.getElementById("swap").onclick = () => change({ from: read().to, to: read().from, from_heading: "", route: "" });
  document.getElementById("clear").onclick = () => change({ from: "", to: "", from_heading: "", route: "" });
  // Dragging a marker takes no focus, so what was typed would never count.
  document.getElementById("map").addEventListener("pointerdown", () => document.querySelector("input:focus")?.blur());
  document.querySelector("#legend details").open = matchMedia("(min-width: 900px) and (min-height: 500px)").matches;
}

export function fillControls(state, view, isLink) {
  for (const tab of document.querySelectorAll("nav button")) tab.ariaCurrent = tab.dataset.view === view;
  for (const form of document.querySelectorAll("form[data-view]")) form.hidden = form.dataset.view !== view;
  for (const input of inputs.filter(({ name }) => isLink || state[name] !== shown[name])) {
    if (input.type === "checkbox") input.checked = Boolean(state[input.name]);
    else input.value = state[input.name] ?? "";
  }
  shown = state;
}

/** Show the time as the server understood it, since a link may spell it otherwise or give an offset. */
export function fillTime({ local_time, problem }, isLink) {
  const local = local_time ?? "";
  const isBeingTyped = [time, date].includes(document.activeElement);
  if (isLink || (local && local !== shownTime && !isBeingTyped)) {
    [date.value, time.value = ""] = local.split("T");
    complain(problem);
  }
  shownTime = local;
}

function readTime({ target, type }) {
  if (target === time && time.value && !date.value && !date.validity.badInput) {
    date.value = new Date().toLocaleDateString("sv", { timeZone: time.dataset.zone }); // today, as YYYY-MM-DD
  }
  const at = time.value && date.value ? `${date.value}T${time.value}` : "";
  const isBegun = [time, date].some((input) => input.value || input.validity.badInput);
  complain(isBegun && !at && `The ${time.value ? "date" : "time of day"} is not complete, so the routes are for any time.`);
  if (type === "change") change({ at, route: "" });
}

function complain(message) {
  Object.assign(document.getElementById("time-problem"), { hidden: !message, textContent: message || "" });
}
