// The table, which shows any list. The whole view is in the address, as in
// #list=lost&q=/blog/&sort=-visits&page=2, so it can be bookmarked, reloaded and gone back to.

const PAGE_ROWS = 25;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const table = document.querySelector("#urls table");
const allUrls = data.sheets[data.lists.all.sheet];
const records = allUrls.rows.map((row) => ({ ...recordOf(row, allUrls.fields), key: comparable(row[0], data) }));
const searchable = new WeakMap();
let view = {};

// Without `sort`, rows keep their order, which is by the visits at stake.
function viewOf(hash) {
  const asked = new URLSearchParams(hash.slice(1));
  const list = Object.hasOwn(data.lists, asked.get("list")) ? asked.get("list") : "all";
  return { list, q: asked.get("q") ?? "", sort: asked.get("sort") ?? "", page: Math.max(1, parseInt(asked.get("page")) || 1) };
}

function change(changes, { isStep = false } = {}) {
  const next = { ...view, page: 1, ...changes };
  const given = Object.entries(next).filter(([name, value]) => value && !(name === "page" && value === 1));
  // Back should undo the choice of a list, not each typed letter.
  history[isStep || !location.hash ? "pushState" : "replaceState"](null, "", `#${new URLSearchParams(given)}`);
  show(next);
}

function header(field) {
  const cell = element("th", "", { scope: "col", className: classOf(field) });
  cell.dataset.name = field.name;
  cell.append(element("button", field.title, { type: "button" }));
  const [first, second] = AMOUNTS.includes(field.kind) ? [`-${field.name}`, field.name] : [field.name, `-${field.name}`];
  cell.addEventListener("click", () => change({ sort: view.sort === first ? second : first }));
  return cell;
}

// Empty cells come last in either direction.
function sorted(rows, fields, sort) {
  const column = fields.findIndex((field) => field.name === sort.replace(/^-/, ""));
  const sign = sort.startsWith("-") ? -1 : 1;
  const compare = (a, b) => (a === null || b === null ? (a === null) - (b === null) : ((a > b) - (a < b)) * sign);
  return column < 0 ? rows : [...rows].sort((one, other) => compare(one[column], other[column]));
}

function urlsOf(row, sheet) {
  if (!searchable.has(row)) {
    const isSearched = ({ name, kind }) => kind === "url" && (name === "url" || sheet !== allUrls);
    const urls = row.filter((value, column) => value !== null && isSearched(sheet.fields[column]));
    searchable.set(row, urls.map((url) => ({ exact: comparable(url, data), loose: folded(url) })));
  }
  return searchable.get(row);
}

// Return the rows of the very URL that was asked about, and then the similar ones.
function search(rows, sheet, typed, asked) {
  if (!typed) return { exact: [], found: rows };
  if (asked?.isElsewhere) return { exact: [], found: [] };
  const [wanted, isLike] = [asked && comparable(asked.url, data), likeness(typed, asked)];
  const exact = rows.filter((row) => urlsOf(row, sheet).some((url) => url.exact === wanted));
  if (exact.length && asked.isWhole) return { exact, found: exact };
  const isExact = new Set(exact);
  const similar = rows.filter((row) => !isExact.has(row) && urlsOf(row, sheet).some((url) => isLike(url.loose)));
  return { exact, found: [...exact, ...similar] };
}

function showAnswer(asked) {
  const box = byId("answer");
  box.hidden = !asked;
  if (!asked) return;
  const { tone, title, text } = answerFor(asked, records, data);
  box.className = `verdict ${tone}`;
  box.replaceChildren(element("h3", `${title}: ${asked.isElsewhere ? view.q.trim() : readable(asked.url)}`), element("p", text));
}

function showList(list, fields) {
  byId("list").value = view.list;
  byId("urls-title").textContent = list.title;
  byId("remedy").textContent = list.remedy;
  table.tHead.rows[0].replaceChildren(...fields.map(header));
}

function show(next) {
  const isNewList = next.list !== view.list;
  view = next;
  const [list, typed] = [data.lists[view.list], view.q.trim()];
  const sheet = data.sheets[list.sheet];
  const fields = list.shows.map((name) => sheet.fields.find((field) => field.name === name));
  if (isNewList) showList(list, fields);
  if (byId("search").value !== view.q) byId("search").value = readable(view.q);
  for (const cell of table.tHead.rows[0].cells) {
    cell.ariaSort = { [cell.dataset.name]: "ascending", [`-${cell.dataset.name}`]: "descending" }[view.sort] ?? null;
  }
  const asked = asUrl(typed, data);
  const rows = sorted(list.rows.map((row) => sheet.rows[row]), sheet.fields, view.sort);
  const { exact, found } = search(rows, sheet, typed, asked);
  view.page = Math.min(view.page, Math.ceil(found.length / PAGE_ROWS) || 1);
  const start = (view.page - 1) * PAGE_ROWS;
  const end = Math.min(start + PAGE_ROWS, found.length);
  const line = (row) => {
    const isAnswered = exact.includes(row);
    return tableRow(recordOf(row, sheet.fields), fields, { data, listId: view.list, isAnswered, isSimilar: asked && !isAnswered });
  };
  showAnswer(asked);
  table.tBodies[0].replaceChildren(...found.slice(start, end).map(line));
  table.hidden = !found.length;
  const none = !list.total ? "This list is empty." : asked ? "This list has no similar URL." : "No URL in this list has those words.";
  const part = rows.length < list.total ? ` This page holds only ${number(rows.length)} of the list's ${number(list.total)} rows.` : "";
  byId("shown").textContent = (found.length ? `${number(start + 1)} to ${number(end)} of ${number(found.length)}${part && "."}` : none) + part;
  byId("everywhere").hidden = found.length > 0 || !typed || view.list === "all";
  // Not `disabled`, which would drop the keyboard's focus on the last page.
  byId("previous").ariaDisabled = start === 0;
  byId("next").ariaDisabled = end === found.length;
  offerExport(list, sheet.fields, found, typed);
}

function offerExport(list, fields, found, typed) {
  const link = byId("export");
  const isWhole = list.rows.length === list.total;
  const notes = [list.caveat];
  const isAsShown = isWhole || Boolean(typed);
  link.hidden = !isAsShown && !list.file;
  link.download = isAsShown ? `${view.list}.csv` : (list.file ?? "");
  link.href = isAsShown ? "#" : (list.file ?? "#");
  // The file is made only on a click, since this runs at every typed letter.
  const makeFile = () => (link.href = URL.createObjectURL(new Blob(csv(fields, found, data), { type: "text/csv" })));
  link.onclick = isAsShown ? makeFile : null;
  if (!isWhole) {
    const file = `${list.file}, beside this page${list.filter ? `, in the rows where ${list.filter}` : ""}.`;
    notes.push(`This page holds only ${number(list.rows.length)} of these ${number(list.total)} rows, among them the most requested.`);
    if (!list.file) notes.push("The CSV file was too large to write. To get it, run traffic-sitemap report --out DIR.");
    else notes.push(typed ? `Export gives the rows that were found here. All of them are in ${file}` : `Export gives them all: ${file}`);
  }
  byId("partial").textContent = notes.join(" ").trim();
  byId("partial").hidden = !byId("partial").textContent;
}

function follow() {
  show(viewOf(location.hash));
  if (!location.hash.includes("list=")) return;
  byId("urls").scrollIntoView();
  if (document.activeElement !== byId("search")) byId("urls-title").focus({ preventScroll: true });
}

function turn(button, step) {
  if (button.ariaDisabled === "true") return;
  change({ page: view.page + step });
  if (table.tBodies[0].getBoundingClientRect().top < 0) table.tBodies[0].scrollIntoView();
}

// The page is a file, so only the reader's clock can tell that nothing replaces it any more.
function checkAge() {
  const { writtenAt, staleAt } = byId("stale").dataset;
  const now = Date.now() / 1000;
  const units = [["days", 86400], ["hours", 3600], ["minutes", 60], ["seconds", 1]];
  const [unit, size] = units.find(([, size]) => now - writtenAt >= 2 * size) ?? units.at(-1);
  byId("age").textContent = `${number(Math.floor((now - writtenAt) / size))} ${unit}`;
  byId("stale").hidden = now <= staleAt;
  // That the sitemap was up to date is then no news. Problems stay.
  byId("verdict").hidden = now > staleAt && !byId("verdict").classList.contains("bad");
}

byId("previous").addEventListener("click", (event) => turn(event.currentTarget, -1));
byId("next").addEventListener("click", (event) => turn(event.currentTarget, 1));
byId("search").addEventListener("input", () => change({ q: byId("search").value }));
byId("list").addEventListener("change", () => change({ list: byId("list").value, sort: "" }, { isStep: true }));
byId("everywhere").addEventListener("click", () => (change({ list: "all", sort: "" }, { isStep: true }), byId("search").focus()));
byId("find").addEventListener("click", (event) => {
  event.preventDefault();
  change({ list: "all", q: "", sort: "" }, { isStep: true });
  byId("urls").scrollIntoView();
  byId("search").focus({ preventScroll: true });
});
addEventListener("hashchange", follow);
addEventListener("click", (event) => {
  // A link to the present address causes no hashchange.
  const hash = event.target.closest("a[href^='#list']")?.getAttribute("href");
  if (hash === location.hash && !event.defaultPrevented) follow();
});
checkAge();
setInterval(checkAge, 60_000);
follow();
