// How the site was grouped.

const openNodes = new Set();

function showTree(data) {
  const children = Map.groupBy(data.urls, (node) => node.parent);
  const folds = (node) => (node.folds ? quiet(` + ${count(node.folds)} folded`) : null);

  function contents(node) {
    const branch = make("div", { className: "branch" });
    appendSome(branch, children.get(node.url) ?? [], entry, 20);
    appendSome(branch, node.folded, (page) => make("div", { className: "folded" }, "folded: ", url(page)), 10);
    if (node.folds > node.folded.length) {
      branch.append(make("div", { className: "folded" }, `and ${count(node.folds - node.folded.length)} rarer ones`));
    }
    return branch;
  }

  function entry(node) {
    const parts = [make("span", {}, url(node.url), folds(node)), figure(percent(node.share))];
    if (!children.has(node.url) && !node.folds) return make("div", { className: "row", fill: node.share }, parts);
    const details = make("details", {}, make("summary", { className: "row", fill: node.share }, parts));
    const fill = () => details.children.length === 1 && details.append(contents(node));
    details.ontoggle = () => (details.open ? openNodes.add(node.url) && fill() : openNodes.delete(node.url));
    details.open = node.parent === null || openNodes.has(node.url);
    if (details.open) fill();
    return details;
  }

  byId("tree").replaceChildren(...(children.get(null) ?? []).map(entry));
  const partial = data.kept > data.urls.length ? ` The busiest ${count(data.urls.length)} are here; "streamgen urls" lists all.` : "";
  byId("tree-note").textContent =
    `Pages that no profile reads much are folded into their folder, which leaves ${percent(data.compression)} fewer URLs. ` +
    `${count(data.kept)} pages and folders are kept apart, shown with their part of the page views.${partial}`;
  byId("search").oninput = () => search(data);
  search(data);
}

function search(data) {
  const wanted = byId("search").value.trim().toLowerCase();
  const matches = (page) => page.toLowerCase().includes(wanted);
  byId("tree").hidden = wanted !== "";
  byId("found").replaceChildren();
  if (!wanted) return;
  const found = data.urls.flatMap((node) => [
    ...(matches(node.url) ? [[node.url, null]] : []),
    ...node.folded.filter(matches).map((page) => [page, node.url]),
  ]);
  appendSome(byId("found"), found, ([page, into]) =>
    make("p", {}, url(page), into ? quiet(" is folded into ", url(into)) : quiet(" is kept")));
  if (!found.length) byId("found").append(make("p", { className: "quiet" }, "No URL here has that. A rare page counts as its nearest kept folder."));
}
