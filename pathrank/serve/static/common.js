export const INK = "#1d2433";
export const GREY = "#8a93a6";
const RANK_COLOURS = ["#2452e0", "#b13bd1", "#e23d6d", "#0c9bc4", "#7a6a12"];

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

export const facts = (...rows) =>
  el("dl.facts", rows.filter(Boolean).flatMap(([term, ...details]) => [el("dt", term), el("dd", ...details)]));

export const count = (number) => number.toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const minutes = (seconds) => `${(seconds / 60).toFixed(1)} min`;
export const distance = (metres) => (metres < 950 ? `${Math.round(metres / 10) * 10} m` : `${(metres / 1000).toFixed(1)} km`);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const signed = (number) => `${number < -0.005 ? "−" : "+"}${Math.abs(number).toFixed(2)}`;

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
