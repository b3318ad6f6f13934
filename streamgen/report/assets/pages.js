// The pages: finding one, who reads it, and how the profiles differ.

const HEAT_COLUMNS_ON_PAPER = 14, LETTERS_A_LINE = 22;
const STRONGEST = 0.6; // of the colour, so that a figure can be read on any cell
const FAINTEST = 0.02; // of the figures that the heat map writes out
const PAGES_AT_FIRST = 20;
const INDEX_FILE = /\/(index|default)\.(s?html?|php|aspx?|jsp|cgi)(?=\?|$)/; // a page is named without it
const LANGUAGE = /^\/[a-z]{2}([-_][a-z]{2})?(\/|$)/i; // a page is listed with its translations

const pageRow = (details) => (page) => bar(page.sessions / details.span.sessions, pageLink(page.url), count(page.sessions));

function decoded(text) {
  try {
    return decodeURI(text);
  } catch {
    return text; // a stray percent sign
  }
}

// A URL may be pasted from a browser, so it is tried as it is, then without its host, then without its query,
// then without its language. The first spelling that any page has wins.
function pagesMatching(pages, text) {
  const bare = (url) => url.toLowerCase().replace(INDEX_FILE, "/").replace(/(.)\/+(?=\?|$)/, "$1");
  const whole = decoded(text.trim()).replace(/#.*/, "").replace(/^\w+:\/\/(www\.)?/, "");
  const hasHost = text.includes("://") || /^[^/\s]+\.[^/\s]+\//.test(whole), path = hasHost ? whole.replace(/^[^/?]*\/?/, "/") : whole;
  const spellings = [whole, path, path.replace(/&.*/, ""), whole.replace(/\?.*/, ""), path.replace(/\?.*/, "")];
  spellings.push(...spellings.map((spelling) => spelling.replace(LANGUAGE, "/")));
  for (const wanted of spellings.filter(Boolean).map(bare)) {
    const isIt = (page) => [page.url, page.url.replace(/^[^/]*/, "")].some((url) => bare(url) === wanted);
    const found = pages.filter((page) => isIt(page) || (wanted !== "/" && page.url.toLowerCase().includes(wanted)));
    if (found.length) return found.sort((one, other) => isIt(other) - isIt(one));
  }
  return [];
}

function readersOf(page) {
  return Object.entries(page.profiles).sort((one, other) => other[1] - one[1]);
}

function foundRow(scene) {
  return (page) => make("div", { class: "found" }, pageRow(scene.details)(page),
    make("small", { class: "quiet" }, readersOf(page).slice(0, 3).map(([id, share], n) => [n > 0 && " · ", profileLink(scene, id), ` ${percent(share)}`])));
}

function search(scene) {
  const { details } = scene, text = chosen("q").trim(), isCut = details.page_count > details.pages.length;
  const found = text ? pagesMatching([...details.pages, ...details.actions], text) : details.pages;
  const oninput = (event) => choose({ q: event.target.value }, { replace: true });
  return panel("search", "Who reads which page",
    make("input", { type: "search", value: chosen("q"), placeholder: "Find a page, or paste its address", "aria-label": "Find a page", oninput }),
    heads("With the profiles of its readers", "sessions"),
    make("div", { id: "found" }, someOf(`pages ${text}`, found, foundRow(scene), PAGES_AT_FIRST)),
    !found.length && make("p", { role: "status" }, "No page here matches. ", IS_LIVE && text && viewLink("page", text, "Look it up in all stored sessions")),
    note(`A page that only one visitor read is not named: it counts as ${OTHER} in its folder. `,
      isCut && `This list has the busiest ${count(details.pages.length)} of ${count(details.page_count)} pages; streamgen page URL answers for any.`));
}

function heatMap(scene) {
  const { names, supports } = scene.details.sections, ids = Object.keys(supports);
  const cell = (id, section) => {
    const support = supports[id][section];
    return make("td", { style: `--fill: ${place(STRONGEST * support)}`, title: `${percent(support)} of ${profileName(scene, id)} enter ${names[section]}` },
      support >= FAINTEST && String(Math.round(100 * support)));
  };
  // Upright text is given its width, since browsers misjudge that in a table on paper.
  const heading = (id) => make("th", { scope: "col", style: `--lines: ${Math.ceil(profileName(scene, id).length / LETTERS_A_LINE)}` }, profileLink(scene, id));
  // Each section goes with the profile that uses it most, which gathers the colour along a diagonal.
  const owner = (section) => ids.reduce((best, id, n) => (supports[id][section] > supports[ids[best]][section] ? n : best), 0);
  const sections = [...names.keys()].sort((one, other) => owner(one) - owner(other));
  const longest = Math.max(...ids.map((id) => profileName(scene, id).length));
  const table = (own) => make("table", { class: "heat", style: `--letters: ${Math.min(longest, LETTERS_A_LINE)}` },
    make("thead", {}, make("tr", {}, make("td"), own.map(heading))),
    make("tbody", {}, sections.map((section) => make("tr", {}, make("th", { scope: "row" }, logText(names[section])), own.map((id) => cell(id, section))))));
  const size = reader.isPrinting ? HEAT_COLUMNS_ON_PAPER : ids.length;
  return ids.length > 0 && panel("heat", "How the profiles differ",
    note("The percentage of each profile's sessions that enter each part of the site."),
    scrolling(ids.filter((_, n) => n % size === 0).map((_, part) => table(ids.slice(part * size, (part + 1) * size)))));
}

function grouping({ details }) {
  const row = (folder) => bar(folder.pages / details.folded, link({ q: folder.url }, {}, logText(folder.url)), count(folder.pages));
  return details.folded > 0 && panel("grouping", "Pages that count as their folder",
    note(`${count(details.folded)} of ${counted(details.page_count, "page")} are read too rarely to tell profiles apart. ` +
      "When profiles are found, each of those counts as its folder."),
    heads("Folder", "pages"), someOf("folders", details.folders, row));
}

function pagesView(scene) {
  return [
    make("h2", { tabindex: -1 }, "Pages"), wholePeriodNote(scene, "This view is"),
    search(scene), scene.details.sections && heatMap(scene), grouping(scene),
  ];
}

function pageView(scene, url) {
  const { details } = scene, listed = [...details.pages, ...details.actions].find((page) => page.url === url);
  const isAction = listed && listed.entries === undefined, canAsk = IS_LIVE && !isAction && !url.includes("{");
  const page = canAsk && !listed?.before ? ask("v1/page", { ...scene.scope, url }) : listed;
  const title = make("h2", { tabindex: -1 }, logText(page?.url ?? url));
  if (!page?.sessions) return [title, note(page?.error ?? (IS_LIVE ? "No session is known to have read it." : "This report has no figures for it."))];
  const neighbour = (other) => pageLink(other.url);
  return [
    title,
    wholePeriodNote(scene, "This view is"),
    make("div", { class: "tiles" },
      tile(count(page.sessions), `sessions, ${percent(page.sessions / details.span.sessions)} of all`),
      !isAction && [tile(percent(page.entries), "of them began here"), tile(percent(page.exits), "of them ended here")]),
    panels(
      panel("readers", "Their profiles", heads("", "share"), readersOf(page).map(([id, share]) => bar(share, profileLink(scene, id), percent(share)))),
      shareList("before", "Just before it", page.before, neighbour),
      shareList("after", "Just after it", page.after, neighbour)),
    listed?.folded_into && note("When profiles are found, this page counts as ", logText(listed.folded_into), "."),
  ];
}
