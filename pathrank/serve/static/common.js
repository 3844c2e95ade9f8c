export const INK = "#1d2433";
export const GREY = "#8a93a6";
export const COMPASS = ["north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west"];
const RANK_COLOURS = ["#2452e0", "#a62fc7", "#cc2156", "#087799", "#7a6a12"]; // each bears white text at 4.5 to 1
let timeZone;

export const rankColour = (rank) => RANK_COLOURS[(rank - 1) % RANK_COLOURS.length];

/** An element, given as "tag.class.class". Strings among its children are always text, never markup. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

/** Set CSS variables. */
export function styled(element, variables) {
  for (const [name, value] of Object.entries(variables)) element.style.setProperty(`--${name}`, value);
  return element;
}

export function button(selector, onclick, ...children) {
  return Object.assign(el(selector, ...children), { type: "button", onclick });
}

/** An element with a key keeps the focus when the panel is drawn again. */
export function keyed(key, element) {
  element.dataset.key = key;
  return element;
}

export const command = (words) => el("code", `pathrank ${words}`);
export const sentence = (words) => `${words[0].toUpperCase()}${words.slice(1)}${words.endsWith(".") ? "" : "."}`;
export const problem = (words) => words && el("p.problem", sentence(words));

export const facts = (...rows) =>
  el("dl.facts", rows.filter(Boolean).flatMap(([term, ...details]) => [el("dt", term), el("dd", ...details)]));

export const count = (number) => number.toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const minutes = (seconds) => `${(seconds / 60).toFixed(1)} min`;
export const distance = (metres) => (metres < 950 ? `${Math.round(metres / 10) * 10} m` : `${(metres / 1000).toFixed(1)} km`);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const signed = (number) => `${number < -0.005 ? "−" : "+"}${Math.abs(number).toFixed(2)}`;

/** Times are shown on the clock of the roads. */
export const setTimeZone = (name) => (timeZone = name);
export const today = () => new Date().toLocaleDateString("sv", { timeZone }); // as YYYY-MM-DD
export const dateTime = (time) => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short", timeZone });
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB", { timeStyle: "short", timeZone });
export const clockRange = (early, late) => `${clock(early)}–${clock(Math.ceil(new Date(late) / 60_000) * 60_000)}`;

/** A failed request. Its status is 0 if nothing answered. An outage is expected to pass by itself. */
export function failure(status, message = status ? `The server failed (${status}).` : "The server does not answer.") {
  return Object.assign(new Error(message), { status, isOutage: [0, 401, 502, 503].includes(status) });
}

export async function request(path, params = {}, signal = undefined) {
  const given = Object.entries(params).filter(([, value]) => value || value === 0);
  const response = await fetch(`${path}?${new URLSearchParams(given)}`, { signal }).catch(() => {
    throw failure(0);
  });
  if (!response.ok) throw failure(response.status, (await response.json().catch(() => ({}))).message);
  return response;
}

export const get = async (...asked) => (await request(...asked)).json();

/** For `catch`: a question that the server refuses gives its `refusal`, so that the rest of a view still shows. */
export function asRefusal(error) {
  if (error.status !== 400) throw error;
  return { refusal: error.message };
}
