// Turns the address into a scene, which is all that a view needs, and shows it.

const SAVED = JSON.parse(byId("data").textContent); // a site each
let shownScene = null, shownView = null;

const isoOf = (seconds) => new Date(1000 * seconds).toISOString();
const timesOf = (counts, { first, stop }) => [first, stop].map((edge) => isoOf(counts.edges[edge]));

// `data` is a site's report, and `details` the same for the chosen sessions, if a server can be asked for that.
function sceneOf(data) {
  const { counts } = data, isUsual = !chosen("from") && !chosen("to");
  const filters = Object.fromEntries(FILTERS.filter(chosen).map((key) => [key, chosen(key)]));
  const scene = { data, details: data, counts, filters, isUsual, isExact: true, scope: liveScope() };
  if (!counts) return scene;
  const stop = counts.last_days.length, period = isUsual ? { first: counts.usual, stop } : periodOf(counts, chosen("from"), chosen("to"));
  const earlier = chosen("vs_from") ? periodOf(counts, chosen("vs_from"), chosen("vs_to")) : null;
  const isWhole = period.first === counts.usual && period.stop === stop;
  return {
    ...scene, period, earlier,
    past: isUsual ? { first: 0, stop } : period,
    cells: cellsIn(counts, period, filters),
    earlierCells: earlier ? cellsIn(counts, earlier, filters) : [],
    isExact: isWhole && !Object.keys(filters).length,
  };
}

function liveScope() {
  return { site: chosen("site"), where: address().getAll("where"), goal: address().getAll("goal") };
}

function narrowed(scene) {
  const { counts, period, earlier, filters } = scene;
  if (!scene.cells?.length) return scene;
  // Values of one key are alternatives, so one that is clicked takes the place of those that were typed.
  const typed = scene.scope.where.filter((condition) => !Object.hasOwn(filters, condition.split("=")[0].trim().toLowerCase()));
  const conditions = { ...scene.scope, where: [...typed, ...Object.entries(filters).map((pair) => pair.join("="))] };
  const [since, until] = scene.isUsual ? [] : timesOf(counts, period), scope = { ...conditions, since, until };
  const details = scene.isExact ? scene.data : ask("report.json", scope);
  const tested = scene.earlierCells.length > 0 &&
    ask("v1/compare", { ...conditions, before: timesOf(counts, earlier).join(".."), after: timesOf(counts, period).join("..") });
  const worked = details && !details.error ? { details, isExact: true } : {};
  return { ...scene, ...worked, scope, tested: tested?.profiles ? tested : null };
}

function hasView({ data, counts }, view) {
  const needs = {
    changes: counts && data.profiles.length > 0,
    profile: counts?.values.profile.includes(chosen("id")),
    pages: data.pages.length > 0,
    page: data.pages.length > 0,
    robots: data.robots.requests + data.robots.automated + data.robots.ignored.length > 0,
  };
  return Object.hasOwn(CONTENTS, view) && Boolean(Object.hasOwn(needs, view) ? needs[view] : true);
}

const CONTENTS = { "": overview, profile: profileView, changes, pages: pagesView, page: pageView, robots: robotsView, about: aboutView };

function nothingMatches({ counts, earlierCells }) {
  const before = earlierCells.length > 0 && ` The period that it is compared with had ${counted(totals(counts, earlierCells).sessions, "session")}.`;
  return make("p", { class: "aside" }, "No session matches this choice.", before);
}

// On paper there is nothing to click, so all the views follow each other, unless one profile or page is open.
function contentOf(scene) {
  const view = hasView(scene, chosen("view")) ? chosen("view") : "";
  if (!scene.isExact && !scene.cells.length) return nothingMatches(scene);
  if (!reader.isPrinting || view in PARENT_VIEWS) return CONTENTS[view](scene, chosen("id"));
  const views = Object.keys(VIEWS).filter((own) => hasView(scene, own)).map((own) => CONTENTS[own](scene));
  const profiles = scene.counts ? scene.details.profiles.filter((profile) => profile.pages) : [];
  return [views, profiles.map((profile) => make("div", { class: "sheet" }, profileView(scene, profile.id)))];
}

function show() {
  server.used.clear();
  const data = IS_LIVE ? ask("report.json", liveScope()) : (SAVED.find((own) => own.site === chosen("site")) ?? SAVED[0]);
  const isGood = data && !data.error;
  const scene = !isGood ? sceneOf(shownScene?.data ?? SAVED[0]) : IS_LIVE ? narrowed(sceneOf(data)) : sceneOf(data);
  const content = isGood ? contentOf(scene) : [caution(data?.error), make("p", {}, link({ site: null, where: null, goal: null }, {}, "Start again"))];
  // What is shown stays until all that replaces it has come.
  if (!isWaiting()) {
    patch(byId("report"), make("div", { id: "report" }, head(scene, IS_LIVE ? server.sites : SAVED.map((own) => own.site)), make("main", {}, content)));
    arrive();
  }
  if (!isWaiting() || !shownScene) shownScene = scene;
  if (IS_LIVE) showNotice();
}

// Another view starts at its top, or where it was left.
function arrive() {
  const view = `${chosen("view")} ${chosen("id")}`, title = document.querySelector("main h2");
  document.title = [title, document.querySelector("h1")].filter(Boolean).map((heading) => heading.textContent).join(" · ");
  if (shownView !== null && view !== shownView) {
    title?.focus({ preventScroll: true });
    scrollTo(0, scrolledTo.get(location.hash) ?? 0);
  }
  shownView = view;
}

function setPrinting(isPrinting) {
  reader.isPrinting = isPrinting;
  show();
}

history.scrollRestoration = "manual";
addEventListener("hashchange", show);
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
if (IS_LIVE) server.answers.set(targetOf("report.json", {}), SAVED[0]);
show();
if (IS_LIVE) follow();
