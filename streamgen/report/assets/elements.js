"use strict";
// Log text reaches the page only through `make`, as text nodes and attribute values. Nothing here parses markup.

const SVG_TAGS = new Set(["svg", "path"]);
const HANDLERS = ["onclick", "oninput", "onchange", "onsubmit", "onkeydown", "onpointermove"];
const FIRST_PART = 12, NEXT_PART = 100; // of a long list
const WHOLE_NUMBERS = new Intl.NumberFormat("en");
const MOST_PRINTED = 50;

// What the reader has done that is not in the address. It outlives the elements.
const reader = { listed: new Map(), colours: new Map(), isPrinting: false };

const byId = (id) => document.getElementById(id);
const count = (number) => WHOLE_NUMBERS.format(Math.round(number));
const plural = (number, noun) => (Math.round(number) === 1 ? noun : `${noun}s`);
const counted = (number, noun) => `${count(number)} ${plural(number, noun)}`;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const ratio = (part, whole) => (whole > 0 ? part / whole : null);
const place = (share) => `${(100 * share).toFixed(3)}%`;
const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// Rounded as the findings are, so that the two agree: first to four places, and then exact halves to the even digit.
function percent(exact) {
  if (exact === null) return "–";
  const share = +exact.toFixed(6) || exact, value = 100 * share;
  if (share > 0 && share < 0.00005) return "<0.01%";
  if (share >= 0.9995 && share < 1) return ">99.9%";
  const decimals = share > 0 && share < 0.001 ? 2 : (share > 0 && share < 0.0995) || (share > 0.99 && share < 1) ? 1 : 0;
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals, roundingMode: "halfEven" };
  return `${Number.isInteger(4 * value) ? value.toLocaleString("en", digits) : value.toFixed(decimals)}%`;
}

function make(tag, attributes = {}, ...children) {
  const element = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) element[name] = value;
    else if (value !== undefined && value !== null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

// Makes `shown` equal to `wanted` with the fewest changes, so that focus and the place on the page are kept.
function patch(shown, wanted) {
  if (shown.nodeName !== wanted.nodeName) return shown.replaceWith(wanted);
  if (shown.nodeType === Node.TEXT_NODE) {
    if (shown.data !== wanted.data) shown.data = wanted.data;
    return;
  }
  const isTypedIn = shown === document.activeElement || shown.getAttribute("value") === wanted.getAttribute("value");
  const value = wanted.value;
  for (const name of shown.getAttributeNames()) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  for (const name of HANDLERS) if (shown[name] !== wanted[name]) shown[name] = wanted[name];
  const old = [...shown.childNodes], fresh = [...wanted.childNodes];
  fresh.forEach((child, n) => (n < old.length ? patch(old[n], child) : shown.append(child)));
  old.slice(fresh.length).forEach((child) => child.remove());
  if (shown.nodeName === "SELECT" || (shown.nodeName === "INPUT" && !isTypedIn)) shown.value = value;
}

// Isolated, so that right-to-left text cannot reorder its neighbours, and with line breaks after slashes.
const logText = (text) => make("bdi", { dir: "ltr" }, text.split(/(?<=\/)/).flatMap((part) => [part, make("wbr")]));
const quiet = (...children) => make("span", { class: "quiet" }, children);
const note = (...children) => make("p", { class: "note" }, children);
const caution = (text) => text && make("p", { class: "caution" }, text);
const panel = (id, title, ...children) => make("section", { id, class: "panel" }, make("h3", {}, title), children);
const panels = (...children) => make("div", { class: "panels" }, children);
const scrolling = (...children) => make("div", { class: "scrolls", tabindex: 0 }, children);
const figure = (text) => make("span", { class: "figure" }, text);
const heads = (first, ...others) => make("div", { class: "row heads" }, make("span", {}, first), others.map(figure));

function bar(fill, label, ...figures) {
  return make("div", { class: "row", style: `--fill: ${place(Math.min(fill ?? 0, 1))}` }, make("span", {}, label), figures.map(figure));
}

function tile(value, text, ...more) {
  return make("div", { class: "tile" }, make("b", {}, value), make("span", {}, text), more);
}

// A long list is shown a part at a time.
function someOf(name, items, render, first = FIRST_PART) {
  const size = Math.max(reader.listed.get(name) ?? first, reader.isPrinting ? MOST_PRINTED : 0);
  const showMore = () => {
    reader.listed.set(name, size + NEXT_PART);
    show();
  };
  return [
    make("div", {}, items.slice(0, size).map(render)),
    items.length > size && make("button", { class: "more", onclick: showMore }, `${reader.isPrinting ? "The screen has more" : "Show more"} (${count(items.length - size)} left)`),
  ];
}
