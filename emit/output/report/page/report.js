// The table of URLs. Text from requests only ever becomes a text node.
"use strict";

const PAGE_ROWS = 25;
const [URL_COLUMN, OUTCOME, VISITS] = [0, 1, 2];
const byId = (id) => document.getElementById(id);
const table = document.querySelector("#urls table");
const headers = [...table.tHead.rows[0].cells];
const rows = JSON.parse(byId("rows").textContent);
const view = { column: VISITS, descending: true, page: 0 };

const number = (value) => value.toLocaleString("en");

function element(tag, text, properties) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

// So that a search for "café" finds /caf%C3%A9.
function decoded(url) {
  try {
    return decodeURIComponent(url);
  } catch {
    return url;
  }
}

const searchable = new Map(
  rows.map((row) => {
    const url = row[URL_COLUMN];
    return [row, `${table.dataset.base}${url} ${decoded(url)}`.toLowerCase()];
  }),
);

function tableRow([url, outcome, visits, crawls, status, priority, lastmod]) {
  const isListed = outcome === "listed";
  const cells = [
    // A URL that was left out may be an attack or an action, so it is no link.
    isListed ? element("a", url, { href: table.dataset.base + url }) : url,
    element("span", outcome, { className: isListed ? "badge good" : "badge" }),
    number(visits),
    number(crawls),
    status ?? "",
    priority === null ? "" : (priority / 100).toFixed(2),
    lastmod === null ? "" : new Date(lastmod * 1000).toISOString().slice(0, 10),
  ];
  const row = document.createElement("tr");
  for (const cell of cells) row.insertCell().append(cell);
  return row;
}

// Empty cells come last in either direction.
function compare(one, other) {
  const [a, b] = [one[view.column], other[view.column]];
  if (a === null || b === null) return (a === null) - (b === null);
  return ((a > b) - (a < b)) * (view.descending ? -1 : 1);
}

function show(change) {
  Object.assign(view, { page: 0 }, change);
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const outcome = byId("outcome").value;
  const found = rows
    .filter((row) => !outcome || row[OUTCOME] === outcome)
    .filter((row) => words.every((word) => searchable.get(row).includes(word)))
    .sort(compare);
  const start = view.page * PAGE_ROWS;
  const end = Math.min(start + PAGE_ROWS, found.length);
  table.tBodies[0].replaceChildren(...found.slice(start, end).map(tableRow));
  byId("shown").textContent = found.length
    ? `${number(start + 1)} to ${number(end)} of ${number(found.length)}`
    : "No URL matches.";
  byId("previous").disabled = start === 0;
  byId("next").disabled = end === found.length;
  for (const header of headers) header.removeAttribute("aria-sort");
  headers[view.column].setAttribute("aria-sort", view.descending ? "descending" : "ascending");
}

headers.forEach((header, column) =>
  header.addEventListener("click", () =>
    show({ column, descending: column === view.column ? !view.descending : column >= VISITS }),
  ),
);
byId("search").addEventListener("input", () => show());
byId("outcome").addEventListener("change", () => show());
byId("previous").addEventListener("click", () => show({ page: view.page - 1 }));
byId("next").addEventListener("click", () => show({ page: view.page + 1 }));
show();
