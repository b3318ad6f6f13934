// The head of the page: the site, the views, the period, the filters, and what to be careful of.

const VIEWS = { "": "Overview", changes: "Changes", pages: "Pages", robots: "Robots", about: "The log" };
const PARENT_VIEWS = { profile: "", page: "pages" };
const LAST_DAYS = [1, 7, 30, 90, 365];
const NO_COMPARISON = { vs_from: null, vs_to: null };

function select(label, options, value, onchange) {
  return make("select", { "aria-label": label, onchange: (event) => onchange(event.target.value) },
    options.map(([own, text]) => make("option", { value: own, selected: own === value }, text)));
}

function siteSwitch(data, sites) {
  if (sites.length < 2) return null;
  // Profiles and their ids belong to one site.
  const view = PARENT_VIEWS[chosen("view")] ?? chosen("view");
  const onchange = (site) => choose({ ...OF_ONE_VIEW, view, site, lines: null, where: null });
  return select("Site", sites.map((site) => [site, site]), data.site, onchange);
}

function dayInputs(label, names, days) {
  const input = (n) => make("input", {
    type: "date", name: names[n], value: days[n], "aria-label": `${label}: ${n ? "last" : "first"} day`,
    onchange: (event) => {
      const picked = days.with(n, event.target.value), isHalfTyped = picked[n] < "1970";
      if (!isHalfTyped) choose({ [names[0]]: picked[0], [names[1]]: picked[1] });
    },
  });
  return make("span", { class: "days" }, input(0), quiet("to"), input(1));
}

// With the days just before. If the log has too few of those, the period's halves are compared.
function comparisonOf(counts, [from, to]) {
  const length = (Date.parse(to) - Date.parse(from)) / 86_400_000 + 1, half = Math.floor(length / 2);
  const hasEarlier = daysLater(from, -Math.max(half, 1)) >= dayOf(counts.times[0]);
  const [wanted, days] = hasEarlier || !half ? [from, length] : [daysLater(to, 1 - half), half];
  // A month cannot be parted where it is counted as one, and must not fall into both periods.
  const start = periodDays(counts, periodOf(counts, wanted, to))?.[0] ?? wanted;
  return { from: start, to, vs_from: daysLater(start, -days), vs_to: daysLater(start, -1) };
}

function periodControls({ counts, period, earlier }) {
  const [first, last] = [dayOf(counts.times[0]), counts.last_days.at(-1)];
  const days = periodDays(counts, period) ?? [chosen("from") || first, chosen("to") || last];
  if (first === last) return null;
  const presets = [
    ["..", counts.usual ? "Recent period" : "All time"],
    ...LAST_DAYS.map((size) => [daysLater(last, 1 - size), size]).filter(([from]) => from > first)
      .map(([from, size]) => [`${from}..${last}`, size === 1 ? "Last day" : `Last ${size} days`]),
    ...(counts.usual ? [[`${first}..${last}`, "All time"]] : []),
  ];
  const now = `${chosen("from")}..${chosen("to")}`, isPreset = presets.some(([value]) => value === now);
  const onchange = (value) => choose({ from: value.split("..")[0], to: value.split("..")[1], ...NO_COMPARISON });
  return [
    select("Period", isPreset ? presets : [...presets, [now, "Chosen days"]], now, onchange),
    dayInputs("Period", ["from", "to"], days),
    make("button", { "aria-pressed": String(!!earlier), onclick: () => choose(earlier ? NO_COMPARISON : comparisonOf(counts, days)) },
      earlier ? "Compared with" : "Compare"),
    earlier && dayInputs("Compared with", ["vs_from", "vs_to"], periodDays(counts, earlier) ?? [chosen("vs_from"), chosen("vs_to")]),
  ];
}

// A field whose text is added to the address, as one more condition, goal or step.
function adder(name, label, example, already = address().getAll(name)) {
  const add = (input) => {
    if (input.value.trim()) choose({ [name]: [...already, input.value.trim()] });
    input.value = "";
  };
  return make("span", { class: "adder" },
    make("input", { name, placeholder: example, "aria-label": label, onkeydown: (event) => event.key === "Enter" && add(event.target) }),
    make("button", { onclick: (event) => add(event.currentTarget.previousSibling) }, label));
}

function chips(name, prefix, values = address().getAll(name)) {
  return values.map((value) => link({ [name]: values.filter((other) => other !== value) },
    { class: "chip", "aria-label": `Remove ${prefix}${value}` }, logText(prefix + value), " ✕"));
}

function selectionWords({ data, counts, period, isUsual }) {
  const days = counts && periodDays(counts, period), conditions = data.conditions.length ? `, where ${data.conditions.join(", ")}` : "";
  const when = isUsual ? data.span && `${data.span.start} to ${data.span.end}` : days && [...new Set(days)].join(" to ");
  return when ? `${when} (${data.zone})${conditions}` : "";
}

function head(scene, sites) {
  const { data, counts, earlier } = scene, current = PARENT_VIEWS[chosen("view")] ?? chosen("view");
  const views = Object.entries(VIEWS).filter(([view]) => hasView(scene, view)), before = earlier && periodDays(counts, earlier);
  return make("header", {},
    make("div", { class: "top" },
      make("div", {},
        make("h1", {}, data.site === "default" ? "Who visits, and what they read" : logText(data.site)),
        make("p", { id: "span", class: "quiet" }, selectionWords(scene), before && `, compared with ${before.join(" to ")}`)),
      make("nav", {}, views.map(([view, name]) => link({ ...OF_ONE_VIEW, view }, { "aria-current": view === current && "page" }, name)))),
    make("div", { id: "controls" }, siteSwitch(data, sites), counts && periodControls(scene),
      IS_LIVE && [adder("where", "Filter", "source=google"), adder("goal", "Add goal", "/checkout")]),
    make("div", { id: "chips" }, FILTERS.map((key) => chips(key, `${key}: `)), IS_LIVE && [chips("where", ""), chips("goal", "goal: ")]),
    make("div", { id: "cautions" }, data.cautions.map(caution)));
}

// For whatever a saved file has only for its whole period.
function wholePeriodNote({ data, isExact }, what) {
  if (isExact || !data.span) return null;
  return make("p", { class: "aside" }, `${what} for all sessions from ${dayOf(data.span.start)} to ${dayOf(data.span.end)}, ` +
    "whatever is chosen above. The live page narrows these too: ", make("code", {}, "streamgen report --listen"), ".");
}
