
// Sites, nodes and the traffic between them.

const touchesNode = (node, selection) => (selection.node ? selection.node === node : selection.query.nodes.has(node));
const touchesSite = (site, selection) => site.nodes.some((node) => touchesNode(node, selection));

// usage lists, for each resource that some nodes limit or use, their load and capacity.
function usage(nodes) {
  return data.resources
    .map((name, r) => ({ name, load: sum(nodes, (n) => n.load[r]), capacity: sum(nodes, (n) => n.capacity[r] ?? Infinity) }))
    .filter(({ load, capacity }) => load > 0 || (capacity > 0 && capacity < Infinity))
    .map((use) => ({ ...use, share: use.load ? use.load / use.capacity : 0 }));
}

function amount(name, x) {
  const binary = /memory|storage|disk|hugepages/.test(name) && x >= 1024 * 1024;
  if (!binary) return brief(x);
  const power = Math.min(5, Math.floor(Math.log2(x) / 10));
  return number(Number((x / 1024 ** power).toPrecision(3))) + " KMGTP"[power] + "i";
}

const usageText = ({ name, load, capacity }) => amount(name, load) + (capacity < Infinity ? " / " + amount(name, capacity) : "");
const level = (share) => ({ class: share > 1 + 1e-9 ? "over" : "", "--fill": percent(Math.min(1, share)) });

function gauge(use) {
  return html("span", { class: "gauge" }, html("span", { title: use.name }, use.name), html("span", { class: "bar" }, html("span", level(use.share))), html("span", {}, usageText(use)));
}

function nodeButton(node, content, attributes) {
  return relate(selects(html("button", attributes, content), { node }), (selection) => touchesNode(node, selection));
}

function nodeRow(node) {
  const replicas = html("span", { class: "soft" }, " " + (node.replicas ? count(node.replicas, "replica") : "idle"));
  return nodeButton(node, [node.name, replicas, ...usage([node]).map(gauge)], { class: "node" });
}

// nodeCell is filled as far as the node's fullest resource.
function nodeCell(node) {
  const uses = usage([node]);
  const label = [node.name, count(node.replicas, "replica"), ...uses.map((use) => `${use.name} ${usageText(use)}`)].join(", ");
  const fullest = level(Math.max(0, ...uses.map((use) => use.share)));
  return nodeButton(node, [], { ...fullest, class: "cell " + fullest.class, title: label, "aria-label": label });
}

// cells draws many nodes as one stop for the Tab key; the arrow keys move within it.
function cells(nodes) {
  const size = 112;
  const grid = html("div", { class: "cells" });
  const [show, more] = pager(grid, size, (node) => fill(nodeCell(node), { tabindex: -1 }, []));
  follow(grid, size, nodes, touchesNode, (items) => {
    show(items);
    grid.firstChild.tabIndex = 0;
  });
  grid.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: "previous", ArrowUp: "previous", ArrowRight: "next", ArrowDown: "next" }[event.key];
    if (!step) return;
    event.preventDefault();
    event.target[step + "ElementSibling"]?.focus();
  });
  return [grid, more];
}

function siteCard(site) {
  const detailed = site.nodes.length <= 4 && (nodes.length <= 60 || site.nodes.length === 1);
  const title = html("h3", {}, html("i"), site.name, !detailed && html("div", { class: "soft" }, `${count(site.nodes.length, "node")}, ${count(site.replicas, "replica")}`));
  const content = detailed ? site.nodes.map(nodeRow) : [...usage(site.nodes).map(gauge), ...cells(site.nodes)];
  return relate(tint(html("div", { class: "card" }, title, content), site), (selection) => touchesSite(site, selection));
}

function drawSites() {
  const size = 9;
  const cards = html("div", { class: "cards" });
  const [show, more] = pager(cards, size, siteCard);
  const hosts = sites.filter((site) => site.nodes.length);
  follow(cards, size, hosts.length > size ? descending(hosts, (site) => site.replicas) : hosts, touchesSite, show);
  byID("sites").append(cards, more);
}

// places picks the sites with the most traffic, and one place for all the others.
function places(flows) {
  const most = 14;
  const ends = flows.flatMap(({ from, to, rate }) => [[from, rate], [to, rate]]);
  const busiest = tally(ends, ([name]) => name, ([, rate]) => rate).map(([name]) => sites[siteIndex.get(name)]);
  const rest = busiest.length > most ? busiest.splice(most - 1) : [];
  const list = busiest.sort((a, b) => a.index - b.index).map((site) => ({ name: site.name, site, sites: [site] }));
  if (rest.length) list.push({ name: count(rest.length, "other site"), sites: rest });
  list.forEach((place, i) => {
    const angle = 2 * Math.PI * (i / list.length - (list.length === 2 ? 0.5 : 0.25));
    Object.assign(place, { dx: Math.cos(angle), dy: Math.sin(angle), x: 125 * Math.cos(angle), y: 125 * Math.sin(angle) });
  });
  return list;
}

// arrow outlines a curved arrow of a width, which bends to its right so that the
// opposite direction has room. It stops a gap short of each end.
function arrow(a, b, width, gap) {
  const bend = 0.14;
  const control = { x: (a.x + b.x) / 2 - bend * (b.y - a.y), y: (a.y + b.y) / 2 + bend * (b.x - a.x) };
  const beside = (t, offset) => {
    const [x, y] = ["x", "y"].map((k) => (1 - t) ** 2 * a[k] + 2 * t * (1 - t) * control[k] + t * t * b[k]);
    const [dx, dy] = ["x", "y"].map((k) => (1 - t) * (control[k] - a[k]) + t * (b[k] - control[k]));
    return [x - (offset * dy) / Math.hypot(dx, dy), y + (offset * dx) / Math.hypot(dx, dy)];
  };
  const length = Math.hypot(b.x - a.x, b.y - a.y);
  const [start, tip] = [gap / length, 1 - gap / length];
  const neck = Math.max(start, tip - (6 + width) / length);
  const shaft = Array.from({ length: 13 }, (_, i) => start + ((neck - start) * i) / 12);
  const half = width / 2;
  const outline = [...shaft.map((t) => beside(t, half)), beside(neck, half + 3), beside(tip, 0), beside(neck, -half - 3), ...shaft.reverse().map((t) => beside(t, -half))];
  return outline.map((point) => point.map((x) => x.toFixed(1))).join(" ");
}

function drawTraffic() {
  const flows = data.traffic.filter(({ from, to, rate }) => from !== to && rate > 0);
  if (!flows.length) return byID("traffic").append(note("No traffic leaves its site."));
  const list = places(flows);
  const placeOf = new Map(list.flatMap((place, i) => place.sites.map((site) => [site.name, i])));
  const pair = ({ from, to }) => placeOf.get(from) * list.length + placeOf.get(to);
  const costs = new Map(tally(flows, pair, (flow) => flow.cost));
  const arcs = tally(flows, pair, (flow) => flow.rate)
    .map(([key, rate]) => ({ key, rate, from: list[Math.floor(key / list.length)], to: list[key % list.length] }))
    .filter(({ from, to }) => from !== to);
  const uses = (key, { query, node }) => [...(query ? [query] : node.queries)].some((q) => q.traffic.some((flow) => flow.from !== flow.to && pair(flow) === key));
  const [top, bottom] = [Math.min, Math.max].map((extreme) => extreme(...list.map(({ y }) => y)));
  const picture = svg("svg", { viewBox: `-230 ${top - 35} 460 ${bottom - top + 70}`, role: "img", "aria-label": "Arrows between sites, as wide as their rates" });
  for (const { key, rate, from, to } of arcs) {
    const title = svg("title", {}, `${from.name} → ${to.name}: rate ${number(rate)}, cost ${number(costs.get(key))}`);
    const shape = svg("polygon", { class: "flow", points: arrow(from, to, Math.max(0.8, (12 * rate) / arcs[0].rate), 10) }, title);
    picture.append(relate(tint(shape, from.site), (selection) => uses(key, selection)));
  }
  for (const { name, site, sites, x, y, dx, dy } of list) {
    const anchor = Math.abs(dx) < 0.1 ? "middle" : dx > 0 ? "start" : "end";
    const label = svg("text", { x: x + 13 * dx, y: y + 16 * dy + 4, "text-anchor": anchor }, clip(name, 15));
    const place = svg("g", { class: "place" }, svg("title", {}, name), svg("circle", { cx: x, cy: y, r: 7 }), label);
    picture.append(relate(tint(place, site), (selection) => sites.some((site) => touchesSite(site, selection))));
  }
  const total = `Between sites: rate ${number(sum(flows, (flow) => flow.rate))}, cost ${number(sum(flows, (flow) => flow.cost))}.`;
  const crosses = (flow, { query, node }) => query ? query.traffic.some(({ from, to }) => from === flow.from && to === flow.to) : [flow.from, flow.to].includes(sites[node.site].name);
  const rows = table(["Link", "Rate", "Cost"], flows, ({ from, to, rate, cost }) => [`${from} → ${to}`, number(rate), number(cost)], crosses, { class: "amounts" });
  byID("traffic").append(picture, html("details", flows.length <= 6 ? { open: "" } : {}, html("summary", { class: "soft" }, total), rows));
}
