
// Small parts that several sections draw.

const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const note = (...text) => html("p", { class: "soft" }, text);
const heading = (title, search) => html("div", { class: "heading" }, html("h2", {}, title), search);
const tag = (text, tone = "soft") => html("span", { class: "tag " + tone }, text);
const beside = (...parts) => html("div", { class: "beside" }, parts);

// figures draws large figures, each given as [title, value, remark, tone].
const figures = (list) =>
  html("dl", { class: "figures" }, list.filter(Boolean).map(([title, value, remark, tone = ""]) =>
    html("div", {}, html("dt", {}, title), html("dd", { class: tone }, value), remark && html("dd", {}, remark))));

// tint colours an element by a site. Steps of the golden ratio keep neighbouring numbers apart,
// and the hues leave out red, which means a broken limit.
function tint(element, site) {
  element.classList.add(site ? "tinted" : "neutral");
  if (site) element.style.setProperty("--hue", 60 + 280 * ((0.68 + 0.618 * site.index) % 1));
  return element;
}

const siteLabel = (site) => [tint(html("i", { class: "dot" }), site), site.name];

// A resource is counted in bytes if its name or its capacities say so.
const mebibyte = 2 ** 20;
const resources = data.resources.map((name, index) => {
  const capacities = nodes.map((node) => node.capacity[index]).filter(Boolean);
  const bytes = /memory|storage|disk|hugepages/.test(name) || (capacities.length > 0 && capacities.every((x) => x % mebibyte === 0));
  return { name, index, bytes };
});

function amount(x, bytes, digits) {
  if (!bytes || x < mebibyte) return significant(x, Math.min(15, Math.max(digits, Math.floor(Math.log10(x || 1)) + 1)));
  const power = Math.min(5, Math.floor(Math.log2(x) / 10));
  return significant(x / 1024 ** power, digits) + " KMGTP"[power] + "i";
}

// usage writes a load beside its limit, with as many digits as it takes to tell them apart.
function usage(load, limit, bytes) {
  let digits = 4;
  if (limit === null) return amount(load, bytes, digits);
  while (digits < 15 && Math.abs(load - limit) > noise * limit && amount(load, bytes, digits) === amount(limit, bytes, digits)) digits++;
  return `${amount(load, bytes, digits)} / ${amount(limit, bytes, digits)}`;
}

const shareOf = (load, limit) => (load > 0 && limit !== null ? load / limit : 0);
const nearlyFull = 0.9;
const level = (share) => (share > 1 + noise ? "over" : share >= nearlyFull ? "full" : "");
const length = (share) => 100 * Math.min(1, share) + "%";

// gauge is a bar filled to a share, with a text. A tick marks the share that it had before.
function gauge(share, text, { was, tone = level(share), room = 0 } = {}) {
  const tick = was !== undefined && Math.abs(was - share) > noise && html("i", { "--was": length(was), title: "before: " + percent(was) });
  return html("span", { class: "gauge", "--room": room + "ch" }, html("span", { class: "bar " + tone, "--fill": length(share) }, tick), html("span", { class: "figure" }, text));
}

// gaugeColumn draws each item's use: {load, limit, was, bytes}. Its bars end in line.
function gaugeColumn(title, items, use) {
  const text = ({ load, limit, bytes }) => usage(load, limit, bytes);
  const room = greatest(items.slice(0, 200), (item) => text(use(item)).length) - 1;
  const cell = (item) => {
    const { load, limit, was } = use(item);
    if (limit === null) return load > 0 && html("span", { class: "figure" }, text(use(item)));
    return (load > 0 || limit > 0) && gauge(shareOf(load, limit), text(use(item)), { was: was === undefined ? was : shareOf(was, limit), room });
  };
  // Loads without a limit rank among themselves, below any share of a limit.
  const value = (item) => (use(item).limit === null ? -1 / (1 + use(item).load) : shareOf(use(item).load, use(item).limit));
  return { title, class: "bars", numeric: true, value, cell };
}

// shareColumn draws each item's part of a total.
const shareColumn = (title, value, total) => ({ title, class: "bars", numeric: true, value, cell: (item) => gauge(value(item) / (total || 1), percent(value(item) / (total || 1)), { tone: "", room: 6 }) });

const ruler = document.createElement("canvas").getContext("2d");
const lineHeight = 15;

// textWidth measures text as pictures draw it.
function textWidth(text, weight = 400) {
  ruler.font = `${weight} 12px system-ui, sans-serif`;
  return ruler.measureText(text).width;
}

// wrap breaks a name into lines of about some length, after punctuation where it can. Names that
// differ mostly do so at an end, so a very long one loses its middle.
function wrap(name, longest) {
  const mostLines = 6;
  const lines = [];
  for (const word of name.match(new RegExp(`[^-_.:/ ]{1,${longest}}[-_.:/ ]?|[-_.:/ ]`, "gu")) ?? []) {
    if (lines.length && (lines.at(-1) + word).trimEnd().length <= longest) lines[lines.length - 1] += word;
    else lines.push(word);
  }
  if (lines.length > mostLines) lines.splice(mostLines - 3, lines.length - mostLines + 1, "…" + lines.at(-3));
  return lines;
}
