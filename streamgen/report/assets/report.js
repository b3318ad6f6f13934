// Whether to trust it, and the page as a whole.

const REFRESH_MS = 3000;

function showTrust(data, clock) {
  const { lines, sessions, model } = data;
  const share = (number) => make("td", { className: "figure quiet" }, percent(number / Math.max(lines.read, 1)));
  const counted = (name, number) => make("tr", {}, make("th", {}, name), make("td", { className: "figure" }, count(number)), share(number));
  const skipped = Object.entries(lines.skipped).sort((one, other) => other[1] - one[1]);
  byId("lines").replaceChildren(
    counted("Lines read", lines.read),
    counted("Page views", lines.pages),
    ...skipped.map(([reason, number]) => counted(`Skipped: ${data.reasons[reason]}`, number)));
  const facts = {
    Format: data.formats.join("; ") || "none recognised",
    Visits: `${count(sessions.closed + sessions.open)} in all, ${count(sessions.open)} still open`,
    Robots: `${count(sessions.automated)} visits behaved like robots, and are in no profile`,
    Span: data.span && `${clock.text(data.span.start)} to ${clock.text(data.span.end)} (${data.timezone})`,
    Model: model && `${model.method}, fitted ${clock.text(model.fitted)} on ${count(model.sample)} visits of several pages`,
  };
  byId("facts").replaceChildren(...Object.entries(facts).filter(([, text]) => text)
    .map(([name, text]) => make("tr", {}, make("th", {}, name), make("td", {}, text))));
  const thin = model && model.sample < 500 ? [`Only ${count(model.sample)} visits saw several pages, so small profiles may be chance.`] : [];
  byId("warnings").replaceChildren(...[...data.warnings, ...thin].map((text) => make("p", { className: "warning" }, text)));
}

function show(data, previous) {
  const clock = wallClock(data.timezone);
  // What has not changed is left alone, so that a live page does not move under its reader.
  const changed = (...keys) => !previous || keys.some((key) => JSON.stringify(data[key]) !== JSON.stringify(previous[key]));
  byId("span").replaceChildren(
    data.span ? `${clock.text(data.span.start)} to ${clock.text(data.span.end)} (${data.timezone}). ` : "",
    data.warnings.length ? make("a", { href: "#trust" }, "There are warnings.") : "");
  document.querySelectorAll(".with-profiles").forEach((element) => { element.hidden = !data.profiles.length; });
  showHeadlines(data);
  showTrust(data, clock);
  if (changed("profiles", "history", "events")) showCards(data, clock);
  if (data.profiles.length && changed("profiles", "history", "events")) {
    showTimeline(data, clock);
    showHeatMap(data);
  }
  if (data.profiles.length && changed("urls")) showTree(data);
  dropDetachedCharts();
}

let current = JSON.parse(byId("data").textContent);
show(current);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => show(current));

async function refresh() {
  try {
    if (!document.hidden) {
      const data = await (await fetch("report.json")).json();
      show(data, current);
      current = data;
    }
  } catch {
    byId("span").replaceChildren(make("span", { className: "warning" }, "The daemon does not answer. This is its last report."));
  }
  setTimeout(refresh, REFRESH_MS);
}

if (document.body.dataset.live === "true") setTimeout(refresh, REFRESH_MS);
