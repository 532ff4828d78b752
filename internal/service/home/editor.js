
// The editor and its texts. An example never changes: the first edit makes a draft of it. Each
// draft has a key of its own in the browser's storage, so that two tabs lose nothing of each other's.

const examples = JSON.parse(byID("examples").textContent);
const draftKey = "berth.draft.";
const currentKey = "berth.current";
const editor = byID("problem");

// The storage may be full or turned off; stored then returns undefined.
function stored(use) {
  try {
    return use(localStorage) ?? null;
  } catch {
    return undefined;
  }
}

const storedDrafts = () => stored((storage) => Object.keys(storage).filter((key) => key.startsWith(draftKey)).sort().map((key) => JSON.parse(storage[key]))) ?? [];

// A draft, like an example, has a title, a text, a task and options.
let drafts = storedDrafts();
let current;
let faultyLines = new Set();

function listTexts() {
  const group = (label, texts) => texts.length > 0 && html("optgroup", { label }, texts.map((text) => html("option", text === current ? { selected: "" } : {}, text.title)));
  byID("example").replaceChildren();
  fill(byID("example"), {}, [group("Yours, kept in this browser", drafts), group("Examples", examples)]);
  byID("delete").hidden = examples.includes(current);
  stored((storage) => storage.setItem(currentKey, current.title));
}

function addDraft(name, content) {
  const taken = new Set([...examples, ...drafts, ...storedDrafts()].map(({ title }) => title));
  let title = name;
  for (let n = 2; taken.has(title); n++) title = `${name} ${n}`;
  drafts.push({ ...content, title });
  return drafts.at(-1);
}

const optionFields = () => [...byID("form").querySelectorAll("[name]")];

// keep stores what the form now holds.
function keep() {
  if (examples.includes(current)) {
    if (editor.value === current.text) return;
    current = addDraft(current.title + ", edited", current);
    listTexts();
  }
  const options = Object.fromEntries(optionFields().map(({ name, value }) => [name, value]));
  Object.assign(current, { text: editor.value, task: byID("task").value, options });
  byID("unkept").hidden = stored((storage) => storage.setItem(draftKey + current.title, JSON.stringify(current))) !== undefined;
}

function showText(text) {
  current = text;
  editor.value = text.text;
  editor.setSelectionRange(0, 0);
  editor.scrollTo(0, 0);
  byID("task").value = text.task;
  for (const field of optionFields()) field.value = text.options?.[field.name] ?? "";
  listTexts();
  showOptions();
  markLines([]);
  editor.dispatchEvent(new Event("replaced"));
}

function showOptions() {
  for (const label of document.querySelectorAll("[data-task]")) {
    label.hidden = label.dataset.task !== byID("task").value;
    label.control.disabled = label.hidden;
  }
}

const editorLineHeight = () => parseFloat(getComputedStyle(editor).lineHeight);

// drawGutter numbers only the lines in view, so that a long text costs nothing.
function drawGutter() {
  const height = editorLineHeight();
  const first = Math.floor(editor.scrollTop / height);
  const last = editor.value.split("\n", first + 2 + editor.clientHeight / height).length;
  const lines = Array.from({ length: Math.max(0, last - first) }, (_, i) => first + i + 1);
  byID("gutter").style.setProperty("--shift", first * height - editor.scrollTop + "px");
  byID("gutter").replaceChildren(...lines.map((line) => html("div", faultyLines.has(line) ? { class: "bad" } : {}, String(line))));
}

function markLines(lines) {
  faultyLines = new Set(lines);
  drawGutter();
}

function selectLine(line) {
  const lines = editor.value.split("\n", line);
  const start = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
  editor.focus({ preventScroll: true });
  editor.setSelectionRange(start, start + (lines[line - 1] ?? "").length);
  editor.scrollTo(0, (line - 1) * editorLineHeight() - editor.clientHeight / 2);
}

// FileReader, unlike File.text, heeds a byte order mark of UTF-16.
const readFile = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(new Error(`${file.name} cannot be read: ${reader.error.message}`));
    reader.readAsText(file);
  });

// openFiles makes one draft of some files, as the documents of one text.
async function openFiles(files) {
  if (!files.length) return;
  try {
    const texts = await Promise.all(files.map(readFile));
    const text = texts.map((part) => (part.endsWith("\n") ? part : part + "\n")).join("---\n");
    showText(addDraft(files.map(({ name }) => name).join(" + "), { text, task: byID("task").value }));
    keep();
  } catch (error) {
    say(error.message, "bad");
  }
}

// offer makes a link lead to some text, or hides it if there is none.
function offer(link, text, type = "application/octet-stream") {
  if (link.href) URL.revokeObjectURL(link.href);
  link.hidden = !text;
  if (text) link.href = URL.createObjectURL(new Blob([text], { type }));
  return link;
}

const problemLink = html("a");
byID("save").onclick = () => {
  problemLink.download = /^[^+]+\.(ya?ml|json)$/.test(current.title) ? current.title : "problem.yaml";
  offer(problemLink, editor.value || "\n").click();
};
byID("open").onclick = () => byID("files").click();
byID("files").onchange = ({ target }) => openFiles([...target.files]).then(() => (target.value = ""));
byID("delete").onclick = () => {
  if (!confirm(`Delete “${current.title}” from this browser?`)) return;
  stored((storage) => storage.removeItem(draftKey + current.title));
  drafts = drafts.filter((draft) => draft !== current);
  showText(drafts.at(-1) ?? examples[0]);
  byID("example").focus();
};
byID("example").onchange = ({ target }) => showText([...drafts, ...examples][target.selectedIndex]);
byID("task").onchange = showOptions;
byID("form").oninput = ({ target }) => {
  if (target === editor) markLines([]);
  if (target === editor || target.name || target.id === "task") keep();
};
editor.onscroll = drawGutter;
new ResizeObserver(drawGutter).observe(editor);

for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") openFiles([...event.dataTransfer.files]);
  });
}
addEventListener("beforeunload", (event) => !byID("unkept").hidden && event.preventDefault());
addEventListener("beforeprint", () => (byID("listing").textContent = editor.value));
