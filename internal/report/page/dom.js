"use strict";
// What the other parts share: the data, element builders, and the selection.

const data = JSON.parse(document.getElementById("data").textContent);
const plan = data.plan;
for (const list of ["violations", "resources", "queries"]) data[list] ??= [];
const siteIndex = new Map(data.sites.map((name, i) => [name, i]));

const nodes = data.nodes.map((node, index) => ({ ...node, index, replicas: 0, queries: new Set() }));
const sites = data.sites.map((name, index) => ({ name, index, nodes: [], replicas: 0 }));
const queries = data.queries.map((query) => ({ ...query, streams: query.streams ?? [], path: query.path ?? [], nodes: new Set() }));
for (const node of nodes) sites[node.site].nodes.push(node);
for (const query of queries) {
  for (const operator of query.operators) {
    operator.nodes = operator.nodes.filter((i) => i >= 0).map((i) => nodes[i]);
    for (const node of operator.nodes) {
      node.replicas++;
      sites[node.site].replicas++;
      node.queries.add(query);
      query.nodes.add(node);
    }
  }
}

function descending(items, figure) {
  return [...items].sort((a, b) => figure(b) - figure(a));
}

function sum(items, figure) {
  return items.reduce((total, item) => total + figure(item), 0);
}

// tally adds up a figure by key, and returns [key, total] pairs, largest first.
function tally(items, key, figure = () => 1) {
  const totals = new Map();
  for (const item of items) totals.set(key(item), (totals.get(key(item)) ?? 0) + figure(item));
  return descending(totals, ([, total]) => total);
}

const plain = new Intl.NumberFormat("en", { maximumSignificantDigits: 6 });
const compact = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" });
const number = (x) => plain.format(x || 0);
const brief = (x) => compact.format(x || 0);
const percent = (x) => (100 * x).toFixed(x < 0.1 ? 2 : 0) + "%";
const count = (n, noun, plural = noun + "s") => `${number(n)} ${n === 1 ? noun : plural}`;
const clip = (text, length) => (text.length > length ? text.slice(0, length - 1) + "…" : text);

// fill sets attributes, custom properties (--name) and children. A string child is text.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child));
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const byID = (id) => document.getElementById(id);
const note = (text) => html("p", { class: "soft" }, text);

// tint colours an element by a site; the golden angle keeps neighbouring numbers apart.
function tint(element, site) {
  element.classList.add(site ? "tinted" : "neutral");
  if (site) element.style.setProperty("--hue", (250 + 137.508 * site.index) % 360);
  return element;
}

// The selection is {query}, {node}, or empty.
let selection = {};
const relations = new WeakMap();
const redraws = [];

// relate has an element highlighted while related(selection) holds, and dimmed while it
// is false. Undefined leaves it as it is.
function relate(element, related) {
  relations.set(element, related);
  element.classList.add("related");
  highlight(element);
  return element;
}

function highlight(element) {
  const hit = selection.query || selection.node ? relations.get(element)(selection) : undefined;
  element.classList.toggle("hit", hit === true);
  element.classList.toggle("dim", hit === false);
}

function select(next) {
  selection = next.query === selection.query && next.node === selection.node ? {} : next;
  const { query, node } = selection;
  byID("clear").hidden = !query && !node;
  byID("selection").textContent = query
    ? `Query ${query.name}: on ${count(query.nodes.size, "node")}`
    : node
      ? `Node ${node.name}: ${count(node.replicas, "replica")} of ${count(node.queries.size, "query", "queries")}`
      : "Select a query or a node to highlight it.";
  for (const redraw of redraws) redraw(selection);
  document.querySelectorAll(".related").forEach(highlight);
}

function selects(element, target) {
  element.addEventListener("click", () => select(target));
  return element;
}

// pager fills a container with a page of items at a time. It returns a function that
// sets the items, and a button that shows more.
function pager(container, size, draw) {
  let items = [];
  const more = html("button", { class: "more" });
  const extend = () => {
    const shown = container.childElementCount;
    container.append(...items.slice(shown, shown + (shown ? 4 : 1) * size).map(draw));
    more.hidden = container.childElementCount >= items.length;
    more.textContent = `Show more (${number(items.length - container.childElementCount)} left)`;
  };
  more.addEventListener("click", extend);
  const show = (next) => {
    items = next;
    container.replaceChildren();
    extend();
  };
  return [show, more];
}

// follow lists the items that the selection touches first, if they are on several pages.
// It keeps the list that has the focus, so that the keyboard keeps its place.
function follow(container, size, items, related, show) {
  show(items);
  redraws.push((selection) => {
    if (items.length <= size || container.contains(document.activeElement)) return;
    show(descending(items, (item) => Number(Boolean((selection.query || selection.node) && related(item, selection)))));
  });
}

function table(titles, items, cells, related, attributes = {}) {
  const size = 12;
  const body = html("tbody");
  const [show, more] = pager(body, size, (item) =>
    relate(html("tr", {}, cells(item).map((cell) => html("td", {}, cell))), (selection) => related(item, selection)));
  follow(body, size, items, related, show);
  return [html("table", attributes, html("thead", {}, html("tr", {}, titles.map((title) => html("th", { scope: "col" }, title)))), body), more];
}
