
// Each query's graph. One with many operators is drawn by site instead.

const box = { width: 104, height: 38, across: 142, down: 50 };

function whereText(nodes) {
  const distinct = new Set(nodes);
  if (distinct.size <= 1) return nodes[0]?.name ?? "not running";
  const hosts = new Set(nodes.map((node) => node.site));
  return hosts.size === 1 ? sites[nodes[0].site].name : count(hosts.size, "site");
}

function operatorGraph(query) {
  const next = new Map(query.path.map((operator, i) => [operator, query.path[i + 1]]));
  return {
    boxes: query.operators.map(({ name, nodes }, i) => ({ name, suffix: nodes.length > 1 ? ` ×${nodes.length}` : "", where: whereText(nodes), nodes, critical: next.has(i) })),
    edges: query.streams.map((stream) => ({ ...stream, critical: next.get(stream.from) === stream.to })),
  };
}

// siteGraph groups operators by the site of their first replica, and keeps the heaviest edges.
function siteGraph(query) {
  const most = 10;
  const running = query.operators.filter(({ nodes }) => nodes.length);
  const ranked = tally(running, ({ nodes }) => nodes[0].site).map(([site]) => site);
  const rank = new Map(ranked.map((site, i) => [site, Math.min(i, most - 1)]));
  const boxOf = (operator) => rank.get(query.operators[operator].nodes[0]?.site);
  const boxes = ranked.slice(0, most).map((site) => ({ name: sites[site].name, suffix: "", nodes: [] }));
  if (ranked.length > most) boxes[most - 1].name = `${ranked.length - most + 1} others`;
  for (const { nodes } of running) for (const node of nodes) boxes[rank.get(nodes[0].site)].nodes.push(node);
  for (const b of boxes) b.where = count(b.nodes.length, "replica");
  for (const operator of query.path) boxes[boxOf(operator)].critical = true;
  const critical = new Set(query.path.slice(1).map((operator, i) => boxOf(query.path[i]) * most + boxOf(operator)));
  const edges = tally(query.streams, ({ from, to }) => boxOf(from) * most + boxOf(to), ({ rate }) => rate)
    .map(([key, rate]) => ({ from: Math.floor(key / most), to: key % most, rate, critical: critical.has(key) }))
    .filter(({ from, to }) => from >= 0 && from !== to);
  return { boxes, edges: edges.filter((edge, i) => i < 2 * most || edge.critical), ring: true };
}

// layOut puts each box one column after its senders; an edge that closes a cycle points back.
function layOut({ boxes, edges }) {
  const depth = (b, i) => {
    if (b.column === undefined) {
      b.column = -1;
      b.column = Math.max(0, ...edges.filter(({ to }) => to === i).map(({ from }) => depth(boxes[from], from) + 1));
    }
    return b.column;
  };
  boxes.forEach(depth);
  const heights = new Map(tally(boxes, (b) => b.column));
  const tallest = Math.max(...heights.values());
  const used = new Map();
  for (const b of boxes) {
    const row = used.get(b.column) ?? 0;
    used.set(b.column, row + 1);
    b.x = 2 + b.column * box.across;
    b.y = 14 + (row + (tallest - heights.get(b.column)) / 2) * box.down;
  }
  return { width: Math.max(...boxes.map((b) => b.x)) + box.width + 16, height: tallest * box.down + 8 };
}

// layOutRing stands the boxes on an ellipse, so that edges cross only its inside.
function layOutRing({ boxes }) {
  const [across, down] = [240, boxes.length > 4 ? 105 : boxes.length > 2 ? 50 : 0];
  boxes.forEach((b, i) => {
    const angle = (2 * Math.PI * i) / boxes.length;
    b.x = 2 + across * (1 - Math.cos(angle));
    b.y = 4 + down * (1 - Math.sin(angle));
  });
  return { width: 2 * across + box.width + 4, height: 2 * down + box.height + 8 };
}

// rim returns where the line from a box's centre to another's leaves it.
function rim(a, b) {
  const [dx, dy] = [b.x - a.x, b.y - a.y];
  const t = Math.min(box.width / 2 / Math.abs(dx), box.height / 2 / Math.abs(dy));
  return { x: a.x + box.width / 2 + t * dx, y: a.y + box.height / 2 + t * dy };
}

function ringEdgeShape({ rate, critical }, a, b, heaviest) {
  const points = arrow(rim(a, b), rim(b, a), Math.max(0.8, (5 * rate) / (heaviest || 1)), 0);
  return svg("polygon", { class: critical ? "head critical" : "head", points }, svg("title", {}, `${a.name} → ${b.name}: rate ${number(rate)}`));
}

function edgeShape({ rate, critical }, a, b, labelled) {
  const forward = b.x > a.x;
  const [x1, y1] = [a.x + (forward || a.x === b.x ? box.width : 0), a.y + box.height / 2];
  const [x2, y2] = [forward ? b.x : b.x + box.width, b.y + box.height / 2];
  const [leave, enter] = [forward || a.x === b.x ? 20 : -20, forward ? -1 : 1];
  // An edge that skips columns bows up, to pass over the boxes between.
  const lift = Math.abs(b.column - a.column) > 1 && Math.abs(y1 - y2) < box.height ? 0.9 * box.height : 0;
  return svg("g", {},
    svg("title", {}, `${a.name} → ${b.name}: rate ${number(rate)}`),
    svg("path", { class: critical ? "stream critical" : "stream", d: `M${x1},${y1} C${x1 + leave},${y1 - lift} ${x2 + 24 * enter},${y2 - lift} ${x2 + 6 * enter},${y2}` }),
    svg("path", { class: "head", d: `M${x2},${y2} l${7 * enter},-4 v8 z` }),
    labelled && svg("text", { class: "soft", x: (x1 + x2) / 2 - 2, y: (y1 + y2) / 2 - 6 - 0.6 * lift, "text-anchor": "middle" }, brief(rate)));
}

// boxShape is striped by site, in proportion to the replicas there.
function boxShape({ name, suffix, where, nodes, critical, x, y }) {
  const stripes = 8;
  const parts = tally(nodes, (node) => node.site);
  if (parts.length > stripes) parts.push([undefined, sum(parts.splice(stripes - 1), ([, n]) => n)]);
  let left = 0;
  const shape = svg("g", { class: `operator${critical ? " critical" : ""}${nodes.length ? "" : " idle"}`, transform: `translate(${x} ${y})` },
    svg("title", {}, `${name}${suffix}: ${clip([...new Set(nodes)].slice(0, 40).map((node) => node.name).join(", "), 300) || where}`),
    parts.map(([site, n]) => {
      const width = (box.width * n) / nodes.length;
      left += width;
      return tint(svg("rect", { class: "part", x: left - width, width, height: box.height }), sites[site]);
    }),
    svg("rect", { class: "frame", width: box.width, height: box.height }),
    svg("text", { x: 6, y: 15, "font-weight": 600 }, clip(name, 13 - suffix.length) + suffix),
    svg("text", { class: "where", x: 6, y: 31 }, clip(where, 15)));
  return relate(shape, ({ node }) => node && nodes.includes(node));
}

function drawGraph(query, graph) {
  const { boxes, edges, ring } = graph;
  const { width, height } = ring ? layOutRing(graph) : layOut(graph);
  const picture = svg("svg", { viewBox: `0 0 ${width} ${height}`, width, height, role: "img", "--least": 0.7 * width + "px" },
    edges.map((edge) => (ring ? ringEdgeShape(edge, boxes[edge.from], boxes[edge.to], edges[0].rate) : edgeShape(edge, boxes[edge.from], boxes[edge.to], edges.length <= 16))),
    boxes.map(boxShape));
  picture.setAttribute("aria-label", `${query.name}: ` + boxes.map(({ name, where }) => `${name}, ${where}`).join("; "));
  return html("div", { class: "graph" }, picture);
}

const queryButton = (query, text = query.name) => selects(html("button", { class: "name" }, text), { query });
const touchesQuery = (query, selection) => (selection.query ? selection.query === query : query.nodes.has(selection.node));

function queryCard(query) {
  const large = query.operators.length > 40;
  const facts = [
    query.tenant !== query.name && `tenant ${query.tenant}`,
    query.nodes.size ? `cost ${number(query.cost)}` : `rejected, which loses ${number(query.cost)}`,
    query.latency !== null && `${number(query.latency)} ms` + (query.maxLatency === null ? "" : ` of ${number(query.maxLatency)}`),
    large && `${count(query.operators.length, "operator")}, drawn by site`,
  ];
  const card = html("div", { class: "card" }, html("h3", {}, queryButton(query), html("span", { class: "soft" }, " · " + facts.filter(Boolean).join(" · "))));
  if (!large || query.nodes.size) card.append(drawGraph(query, large ? siteGraph(query) : operatorGraph(query)));
  if (large && query.path.length) card.append(note(clip("Critical path: " + query.path.map((i) => query.operators[i].name).join(" → "), 400)));
  return relate(card, (selection) => touchesQuery(query, selection));
}

function drawQueries() {
  const size = 8;
  const cards = html("div", { class: "cards" });
  const [show, more] = pager(cards, size, queryCard);
  const search = html("input", { type: "search", placeholder: "Find a query or tenant", "aria-label": "Find a query or tenant" });
  let ordered = [];
  const filter = () => show(ordered.filter(({ name, tenant }) => `${name}\n${tenant}`.toLowerCase().includes(search.value.toLowerCase())));
  search.addEventListener("input", filter);
  search.hidden = queries.length <= size;
  follow(cards, size, descending(queries, (query) => query.cost), touchesQuery, (items) => {
    ordered = items;
    filter();
  });
  const key = "Costliest first. Colours are sites, numbers are rates, and the heavy line is the critical path.";
  byID("queries").append(search, cards, more, note(key));
}
