"use strict";
// Log text reaches the page only through `make`, as text nodes. Nothing here parses markup.

const byId = (id) => document.getElementById(id);
const count = (number) => Math.round(number).toLocaleString("en");
const percent = (share) => `${(100 * share).toFixed((share > 0 && share < 0.1) || (share > 0.99 && share < 1) ? 1 : 0)}%`;
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

function make(tag, properties = {}, ...children) {
  const { fill, ...others } = properties;
  const element = Object.assign(document.createElement(tag), others);
  if (fill !== undefined) element.style.setProperty("--fill", `${100 * Math.min(fill, 1)}%`);
  element.append(...children.flat().filter((child) => child !== null && child !== false && child !== ""));
  return element;
}

// Isolated, so that right-to-left text cannot reorder its neighbours, and with line breaks after slashes.
const url = (text) => make("bdi", { dir: "ltr" }, text.split(/(?<=\/)/).flatMap((part) => [part, make("wbr")]));
const quiet = (...children) => make("span", { className: "quiet" }, ...children);
const figure = (text) => make("span", { className: "figure" }, text);
const bar = (fill, label, ...figures) => make("div", { className: "row", fill }, label, figures.map(figure));

// The wall time in the report's zone, as if it were UTC, which is how the charts are told to read it.
function wallClock(zone) {
  const format = new Intl.DateTimeFormat("sv-SE", { timeZone: zone, dateStyle: "short", timeStyle: "short" });
  const text = (time) => format.format(new Date(time));
  return { text, position: (time) => Date.parse(`${text(time).replace(" ", "T")}Z`) };
}

// A long list is built a part at a time.
function appendSome(parent, items, render, size = 40) {
  parent.append(...items.slice(0, size).map(render));
  if (items.length <= size) return;
  const more = make("button", { className: "more" }, `Show more (${count(items.length - size)} left)`);
  more.onclick = () => {
    more.remove();
    appendSome(parent, items.slice(size), render, 200);
  };
  parent.append(more);
}

const charts = new Map();

function drawChart(element, option) {
  if (!charts.has(element)) charts.set(element, echarts.init(element, null, { renderer: "svg" }));
  charts.get(element).setOption({ animation: false, useUTC: true, ...option }, true);
}

function dropDetachedCharts() {
  for (const [element, chart] of charts) {
    if (element.isConnected) continue;
    chart.dispose();
    charts.delete(element);
  }
}

addEventListener("resize", () => charts.forEach((chart) => chart.resize()));
