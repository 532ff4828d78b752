
// The traffic between sites.

// placeSites stands the busiest sites on a circle, with one place for all the others. It
// returns the places, and each site's place by name.
function placeSites(crossing) {
  const most = 12;
  const ends = crossing.flatMap(({ from, to, rate }) => [[from, rate], [to, rate]]);
  const busiest = tally(ends, ([name]) => name, ([, rate]) => rate).map(([name]) => name);
  const rest = busiest.length > most ? busiest.splice(most - 1) : [];
  const places = busiest.sort(collator.compare).map((name) => ({ label: siteName(name), site: siteNamed.get(name), names: [name] }));
  if (rest.length) places.push({ label: count(rest.length, "other site"), names: rest });
  const radius = places.length > 6 ? 110 : 80;
  places.forEach((place, i) => {
    const angle = 2 * Math.PI * (i / places.length - (places.length === 2 ? 0.5 : 0.25));
    Object.assign(place, { dx: Math.cos(angle), dy: Math.sin(angle), x: radius * Math.cos(angle), y: radius * Math.sin(angle) });
  });
  return [places, new Map(places.flatMap((place) => place.names.map((name) => [name, place])))];
}

// arrow outlines a curved arrow of a width, which bends to its right so that the
// opposite direction has room. It stops a little short of each end.
function arrow(a, b, width) {
  const [bend, gap] = [0.14, 10];
  const control = { x: (a.x + b.x) / 2 - bend * (b.y - a.y), y: (a.y + b.y) / 2 + bend * (b.x - a.x) };
  const offset = (t, distance) => {
    const [x, y] = ["x", "y"].map((k) => (1 - t) ** 2 * a[k] + 2 * t * (1 - t) * control[k] + t * t * b[k]);
    const [dx, dy] = ["x", "y"].map((k) => (1 - t) * (control[k] - a[k]) + t * (b[k] - control[k]));
    return [x - (distance * dy) / Math.hypot(dx, dy), y + (distance * dx) / Math.hypot(dx, dy)];
  };
  const span = Math.hypot(b.x - a.x, b.y - a.y);
  const [start, tip] = [gap / span, 1 - gap / span];
  const neck = Math.max(start, tip - (6 + width) / span);
  const shaft = Array.from({ length: 13 }, (_, i) => start + ((neck - start) * i) / 12);
  const half = width / 2;
  const outline = [...shaft.map((t) => offset(t, half)), offset(neck, half + 3), offset(tip, 0), offset(neck, -half - 3), ...shaft.reverse().map((t) => offset(t, -half))];
  return outline.map((point) => point.map((x) => x.toFixed(1))).join(" ");
}

// placeLabel lays out a place's name outside the circle, and returns the box that it takes.
function placeLabel({ label, x, y, dx, dy }) {
  const lines = wrap(label, 14);
  const [width, height] = [greatest(lines, (line) => textWidth(line)), lines.length * lineHeight];
  const side = Math.abs(dx) < 0.1 ? 0 : Math.sign(dx);
  const left = x + 12 * side + (width * (side - 1)) / 2;
  const top = y + 10 * dy + (height * (dy - 1)) / 2;
  return { lines, left, top, right: left + width, bottom: top + height };
}

function trafficPicture(crossing) {
  const [places, placeOf] = placeSites(crossing);
  const ends = ({ from, to }) => [placeOf.get(from), placeOf.get(to)];
  const arcs = [...Map.groupBy(crossing, (link) => ends(link).map((place) => places.indexOf(place)).join()).values()]
    .map((group) => ({ group, ends: ends(group[0]), rate: sum(group, (link) => link.rate) }))
    .filter(({ ends: [from, to] }) => from !== to);
  const heaviest = greatest(arcs, (arc) => arc.rate);
  const labels = places.map(placeLabel);
  const extent = (edge, pick, axis, margin) => pick(...labels.map((label) => label[edge]), ...places.map((place) => place[axis] + margin));
  const [left, top] = [extent("left", Math.min, "x", -24), extent("top", Math.min, "y", -24)];
  const [width, height] = [extent("right", Math.max, "x", 24) - left + 2, extent("bottom", Math.max, "y", 24) - top + 2];
  return svg("svg", { viewBox: `${left} ${top} ${width} ${height}`, width, height, role: "img", "aria-label": "Arrows between sites, as wide as their rates" },
    descending(arcs, (arc) => arc.rate).map(({ group, ends: [from, to], rate }) => {
      const shape = { class: "flow", points: arrow(from, to, Math.max(1, (11 * rate) / heaviest)), onclick: () => select(group[0]) };
      return about(tint(svg("polygon", shape, svg("title", {}, `${from.label} → ${to.label}: rate ${number(rate)}`)), from.site), group);
    }),
    places.map(({ site, x, y }, i) => tint(svg("g", { class: "place" },
      svg("circle", { cx: x, cy: y, r: 7 }),
      labels[i].lines.map((line, row) => svg("text", { x: labels[i].left, y: labels[i].top + 11 + row * lineHeight }, line))), site)));
}

function drawTraffic() {
  if (!links.length) return [];
  const crossing = links.filter(({ from, to, rate }) => from !== to && rate > 0);
  const use = (link) => ({ load: link.rate, limit: link.bandwidth });
  const overloaded = (link) => Number(level(shareOf(link.rate, link.bandwidth)) === "over");
  const busiest = (link) => descending(link.users, ({ rate }) => rate)[0].query;
  const hasBandwidth = links.some((link) => link.bandwidth !== null);
  const { search, content } = table([
    itemColumn("Link", (link) => link),
    hasBandwidth ? gaugeColumn("Rate", links, use) : numberColumn("Rate", (link) => link.rate),
    numberColumn("Cost", (link) => link.cost),
    queries.length > 1 && itemColumn("Busiest query", busiest),
  ], descending(links, overloaded), { class: "major", wide: true, subjects: (link) => [link], names: ({ name, from, to }) => [name, from, to], prompt: "Find a site" });
  const total = crossing.length
    ? `The arrows carry ${number(sum(crossing, (link) => link.rate))} in all, at a cost of ${number(sum(crossing, (link) => link.cost))}. `
    : "";
  fill(content, {}, [note(total, "Select a link to rank its queries.")]);
  return [heading("Who loads the links?", search), beside(content, crossing.length > 0 && html("div", {}, trafficPicture(crossing)))];
}
