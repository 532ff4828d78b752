
// A query's graph: operators in layers, each one layer after its senders.

// A graph may shrink this far to fit, and then scrolls.
const leastScale = 0.85;

const compact = new Intl.NumberFormat("en", { maximumSignificantDigits: 4, notation: "compact" });
const rateText = (rate) => (rate < 1e5 ? amount(rate, false, 4) : compact.format(rate));

// whereLines counts an operator's replicas by node, or by site if the nodes are many.
function whereLines({ places, replicas }) {
  const most = 4;
  if (!places.length) return ["not running"];
  if (places.length === 1 && places[0].replicas === replicas) return [places[0].node.name];
  const bySite = places.length > most && severalSites;
  const counts = tally(places, ({ node }) => (bySite ? node.site : node), (place) => place.replicas);
  const rest = counts.length > most ? counts.splice(most - 1) : [];
  const lines = counts.map(([{ name }, n]) => `${number(n)} ${bySite ? "in" : "on"} ${name}`);
  return rest.length ? [...lines, `${number(sum(rest, ([, n]) => n))} ${bySite ? "in" : "on"} ${number(rest.length)} others`] : lines;
}

function boxOf(operator) {
  const [longest, padding] = [34, 7];
  const title = wrap(operator.name + (operator.replicas > 1 ? ` ×${number(operator.replicas)}` : ""), longest - 8);
  const lines = [...whereLines(operator), ...(operator.chosen ? ["(berth chose the count)"] : [])].flatMap((line) => wrap(line, longest));
  const widest = Math.max(40, greatest(title, (line) => textWidth(line, 600)), greatest(lines, (line) => textWidth(line)));
  return { operator, title, lines, padding, size: [widest + 2 * padding, (title.length + lines.length) * lineHeight + 8] };
}

// layersOf puts each box one layer after its last sender, and a source just before its first
// receiver. A stream that closes a cycle points back. It gives each stream that leads forward its
// route: its two boxes, with an empty one in each layer between (Sugiyama, Tagawa and Toda, 1981).
function layersOf(boxes, streams) {
  // Depth-first search finishes an operator after all that it leads to, but for the streams of a cycle.
  const [finished, seen] = [[], new Set()];
  const visit = (i) => {
    if (seen.has(i)) return;
    seen.add(i);
    for (const { from, to } of streams) if (from === i) visit(to);
    finished.unshift(i);
  };
  const isSource = (i) => streams.every(({ to }) => to !== i);
  descending(boxes.keys(), isSource).forEach(visit);
  const forward = streams.filter(({ from, to }) => finished.indexOf(from) < finished.indexOf(to));
  for (const i of finished) boxes[i].layer = greatest(forward.filter(({ to }) => to === i), ({ from }) => boxes[from].layer + 1);
  for (const [from, sent] of Map.groupBy(forward, ({ from }) => from)) {
    if (boxes[from].layer === 0) boxes[from].layer = Math.min(...sent.map(({ to }) => boxes[to].layer)) - 1;
  }
  const all = [...boxes];
  for (const stream of forward) {
    const [a, b] = [boxes[stream.from], boxes[stream.to]];
    const between = Array.from({ length: b.layer - a.layer - 1 }, (_, i) => ({ layer: a.layer + 1 + i, size: [0, 0] }));
    all.push(...between);
    stream.route = [a, ...between, b];
    stream.route.slice(1).forEach((box, i) => (box.senders ??= []).push(stream.route[i]));
  }
  // Within a layer, boxes follow the mean place of their senders, which uncrosses most streams.
  return [...Map.groupBy(all, (box) => box.layer)].sort(([a], [b]) => a - b).map(([, unordered]) => {
    const layer = descending(unordered, ({ senders }) => (senders ? -sum(senders, (box) => box.place) / senders.length : -1));
    layer.forEach((box, i) => (box.place = (i + 0.5) / layer.length));
    return layer;
  });
}

// arrangeLayers sets each box's position, with the layers along an axis: 0 is across and 1 is down.
// It leaves a margin along one side, and returns the size of the whole.
function arrangeLayers(layers, axis, gap, margin) {
  const [spacing, other] = [12, 1 - axis];
  const breadth = (layer) => sum(layer, (box) => box.size[other] + spacing) - spacing;
  const broadest = greatest(layers, breadth);
  let along = 2;
  for (const layer of layers) {
    let across = margin + (broadest - breadth(layer)) / 2;
    const depth = greatest(layer, (box) => box.size[axis]);
    for (const box of layer) {
      box.at = axis ? [across, along] : [along, across];
      box.layerEnd = along + depth;
      across += box.size[other] + spacing;
    }
    along += depth + gap;
  }
  const size = [along - gap + 2, broadest + margin + 8]; // the last stream's label hangs below it
  return axis ? size.reverse() : size;
}

// streamCourse returns a stream's path, the two ends of its arrowhead, and the place of its label.
// Points are [along, across], which turn makes into [x, y].
function streamCourse({ route }, a, b, axis) {
  const [head, other] = [6, 1 - axis];
  const turn = (along, across) => (axis ? [across, along] : [along, across]);
  const middle = (box, k) => box.at[k] + box.size[k] / 2;
  if (!route) {
    // A stream back, or to itself, goes round by the margin.
    const [start, end] = [middle(a, axis) + 12, middle(b, axis) - 12];
    const bow = a === b ? a.at[other] - 20 : Math.min(a.at[other], b.at[other]) / 3 - 10;
    const neck = turn(end, b.at[other] - head);
    return { path: `M${turn(start, a.at[other])} C${turn(start, bow)} ${turn(end, bow)} ${neck}`, neck, tip: turn(end, b.at[other]) };
  }
  const steps = route.slice(1).map((to, i) => {
    const [from, end] = [route[i], to.at[axis] - (to === b ? head : 0)];
    const [half, leaves, enters] = [(from.layerEnd + end) / 2, middle(from, other), middle(to, other)];
    return { path: `L${turn(from.layerEnd, leaves)} C${turn(half, leaves)} ${turn(half, enters)} ${turn(end, enters)}`, label: turn(half, (leaves + enters) / 2) };
  });
  const path = `M${turn(a.at[axis] + a.size[axis], middle(a, other))} ` + steps.map((step) => step.path).join(" ");
  // A long stream is labelled in the first layer that it passes, clear of those that leave with it.
  const label = route[1] === b ? steps[0].label : turn((route[1].at[axis] + route[1].layerEnd) / 2, route[1].at[other] + (axis ? 0 : 10));
  return { path, neck: turn(b.at[axis] - head, middle(b, other)), tip: turn(b.at[axis], middle(b, other)), label };
}

function streamShape(stream, a, b, axis) {
  const { path, neck, tip } = streamCourse(stream, a, b, axis);
  const [dx, dy] = [0, 1].map((k) => (2 * (tip[k] - neck[k])) / 3);
  return svg("g", {},
    svg("title", {}, `${a.operator.name} → ${b.operator.name}: ${stream.partitioning ?? "shuffle"}, rate ${number(stream.rate)}`),
    svg("path", { class: stream.critical ? "stream critical" : "stream", d: path }),
    svg("path", { class: "head", d: `M${tip} L${neck[0] - dy},${neck[1] + dx} L${neck[0] + dy},${neck[1] - dx} z` }));
}

// rateLabel hides the lines behind it, since one through 3,000 makes it read as 3.000.
function rateLabel(stream, a, b, axis) {
  const { label } = streamCourse(stream, a, b, axis);
  if (!label) return false;
  const text = rateText(stream.rate);
  const width = textWidth(text);
  const [x, y] = axis ? [label[0] + 6, label[1] + 5] : [label[0] - width / 2, label[1] - 6];
  return svg("g", { class: "rate" }, svg("rect", { x: x - 1, y: y - 10, width: width + 2, height: 13 }), svg("text", { class: "soft", x, y }, text));
}

// boxShape is striped by site, in proportion to the replicas there.
function boxShape({ operator, title, lines, padding, at, size: [width, height] }) {
  const mostStripes = 8;
  const stripes = tally(operator.places, ({ node }) => node.site, (place) => place.replicas);
  if (stripes.length > mostStripes) stripes.push([undefined, sum(stripes.splice(mostStripes - 1), ([, n]) => n)]);
  let right = 0;
  const shape = svg("g", { class: operator.places.length ? "operator" : "operator idle", transform: `translate(${at})` },
    svg("title", {}, operator.name),
    stripes.map(([site, n]) => {
      const x = right;
      right += (width * n) / operator.replicas;
      return tint(svg("rect", { class: "part", x, width: right - x, height }), site);
    }),
    svg("rect", { class: "frame", width, height, rx: 2 }),
    [...title, ...lines].map((line, row) => svg("text", { x: padding, y: (row + 1) * lineHeight, "font-weight": row < title.length ? 600 : 400 }, line)));
  return about(shape, operator.places.flatMap(({ query, node }) => [query, node]));
}

// queryGraph runs across if it fits in the room, and otherwise whichever way is narrower.
function queryGraph(query, room) {
  const next = new Map(query.path.map((operator, i) => [operator, query.path[i + 1]]));
  const streams = query.streams.map((stream) => ({ ...stream, critical: next.get(stream.from) === stream.to }));
  const boxes = query.operators.map(boxOf);
  const layers = layersOf(boxes, streams);
  const labelled = streams.length <= 16;
  const margin = streams.every(({ route }) => route) ? 4 : 20;
  const gaps = [22 + Math.max(14, labelled ? greatest(streams, ({ rate }) => textWidth(rateText(rate))) : 0), 30];
  const [across, down] = gaps.map((gap, axis) => arrangeLayers(layers, axis, gap, margin)[0]);
  const axis = Number(leastScale * across > room && down < across);
  const [width, height] = arrangeLayers(layers, axis, gaps[axis], margin);
  const label = `${query.name}: ` + boxes.map(({ operator, lines }) => `${operator.name}, ${lines.join(" ")}`).join("; ");
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, width, height, role: "img", "aria-label": label, "--least": leastScale * width + "px" },
    streams.map((stream) => streamShape(stream, boxes[stream.from], boxes[stream.to], axis)),
    labelled && streams.map((stream) => rateLabel(stream, boxes[stream.from], boxes[stream.to], axis)),
    boxes.map(boxShape));
}
