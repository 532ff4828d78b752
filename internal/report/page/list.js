
// Lists and tables that can be searched and sorted, and show a page at a time.

// A list is printed whole, up to this many of its pages.
const printedPages = 100;
let printing = false;
const layouts = new WeakMap();

// layOutLists draws some lists again, for a new width or medium.
const layOutLists = (selector) => document.querySelectorAll(selector).forEach((container) => layouts.get(container)());

// closeness ranks names for a search: an exact name, then a start, then any part; 0 for none.
function closeness(names, text) {
  const sought = text.toLowerCase();
  const rank = (name) => (name === text ? 4 : (name = name.toLowerCase()) === sought ? 3 : name.startsWith(sought) ? 2 : Number(name.includes(sought)));
  return greatest(names.map(rank), (x) => x) + (rank(names[0]) > 2 ? 0.5 : 0);
}

// list fills a container with a page of items, each drawn by draw. subjects gives what an item
// is about, and names what a search finds it by, its own name first. It returns the search
// field, the footer that shows more, and a function that sorts.
function list(container, items, { size, draw, subjects, names, prompt }) {
  let ordered = items;
  let shown = size;
  const search = html("input", { type: "search", placeholder: prompt ?? "", "aria-label": prompt ?? "", oninput: () => arrange() });
  const more = html("button", { class: "more", onclick: () => extend() });
  const remark = html("p", { class: "soft", role: "status" });

  function show() {
    const page = ordered.slice(0, printing ? Math.max(shown, printedPages * size) : shown);
    const left = number(ordered.length - page.length);
    container.replaceChildren(...page.map((item) => (subjects ? about(draw(item), subjects(item)) : draw(item))));
    more.hidden = page.length === ordered.length;
    more.textContent = `Show more (${left} left)`;
    remark.textContent = printing && !more.hidden ? `${left} more are not printed.` : search.value && !page.length ? "Nothing has that name." : "";
    remark.hidden = !remark.textContent;
  }
  function extend() {
    const first = shown;
    shown += 4 * size;
    show();
    container.children[first].querySelector("button")?.focus();
  }
  // What the selection touches comes first, unless all is on one page anyway.
  function arrange(touchedFirst) {
    const text = search.value.trim();
    const rank = text ? (item) => closeness(names(item), text) : touchedFirst ? (item) => 1 + isTouched(subjects(item)) : () => 1;
    ordered = descending(items.map((item) => [item, rank(item)]).filter(([, r]) => r), ([, r]) => r).map(([item]) => item);
    show();
  }
  function sort(compare) {
    items = [...items].sort(compare);
    arrange();
  }

  // The list that the selection came from stays as it is, so that its user keeps their place.
  if (subjects && items.length > size) onSelect.push(() => container.isConnected && !container.contains(opener) && arrange(true));
  container.classList.add("list");
  layouts.set(container, show);
  search.hidden = !names || items.length <= size;
  show();
  return { search, footer: [more, remark], sort };
}

const collator = new Intl.Collator("en", { numeric: true });

// A column has a title, the value by which it sorts, and may draw its own cell.
const textColumn = (title, value, cell = value) => ({ title, value, cell });
// The cells of a plain column need no title where a table becomes a list.
const plainColumn = (...column) => ({ ...textColumn(...column), class: "plain" });
const numberColumn = (title, value, format = number) => ({ title, value, numeric: true, class: "number", cell: (item) => (value(item) === undefined ? "" : format(value(item))) });
const itemColumn = (title, of) => textColumn(title, (item) => of(item).name, (item) => selector(of(item)));

// table is a list of rows. A click on a title sorts: numbers largest first, and then the other way.
function table(columns, items, options = {}) {
  columns = columns.filter(Boolean);
  const body = html("tbody");
  const draw = (item) => html("tr", {}, columns.map((column) => html("td", { class: column.class ?? "", "data-title": column.title }, column.cell(item))));
  const { search, footer, sort } = list(body, items, { size: innerWidth > 600 ? 10 : 5, draw, ...options });
  const titles = columns.map(({ title, value, numeric, class: style }) => {
    const onclick = () => {
      const [first, second] = numeric ? ["descending", "ascending"] : ["ascending", "descending"];
      const direction = cell.ariaSort === first ? second : first;
      for (const other of titles) other.ariaSort = other === cell ? direction : null;
      const compare = numeric ? (a, b) => (value(a) ?? -Infinity) - (value(b) ?? -Infinity) : (a, b) => collator.compare(value(a), value(b));
      sort(direction === "ascending" ? compare : (a, b) => compare(b, a));
    };
    const cell = html("th", { scope: "col", class: style ?? "" }, html("button", { onclick }, title));
    return cell;
  });
  const bars = columns.filter((column) => column.class === "bars").length;
  const element = html("table", { class: (options.wide ?? columns.length > 3) ? "wide" : "", "--bars": bars }, html("thead", {}, html("tr", {}, titles)), body);
  return { search, content: html("div", { class: options.class ?? "" }, html("div", { class: "scroll" }, element), footer) };
}
