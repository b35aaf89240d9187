// Makes the table's rows. Text from requests only ever becomes a text node.

const AMOUNTS = ["number", "code", "time", "hundredths"];
const number = (value) => value.toLocaleString("en");
const classOf = (field) => (AMOUNTS.includes(field.kind) ? "amount" : field.kind);
const recordOf = (row, fields) => Object.fromEntries(fields.map(({ name }, column) => [name, row[column]]));

function element(tag, text, properties) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

function urlCell(record, field, { data, listId, isSimilar }) {
  const url = record[field.name];
  if (url === null) return field.name === "url" ? ["(URLs that are never stored)"] : [];
  // A URL that was left out may be an attack or an action, so it is no link.
  const isPage = field.name === "top_page" || (field.name === "url" && (record.listed === true || listId === "broken-pages"));
  const shown = element(isPage ? "a" : "bdi", readable(url), isPage ? { href: data.base + url } : {});
  return isSimilar && field.name === "url" ? [element("span", "similar URL", { className: "badge similar" }), " ", shown] : [shown];
}

function reasonCell(record, { data, listId, isSimilar, isAnswered }) {
  // Green is kept for the URL that was asked about.
  if (record.reason === null) return [element("span", "listed", { className: isSimilar ? "badge" : "badge good" })];
  const remedy = remedyFor(record.finding ?? record.reason, record.url, record.leads_to, data);
  const isSaid = isAnswered || remedy === data.lists[listId].remedy;
  return [element("span", record.reason, { className: "badge" }), ...(isSaid ? [] : [element("p", remedy, { className: "note" })])];
}

function cellContent(record, field, context) {
  const value = record[field.name];
  if (field.kind === "url") return urlCell(record, field, context);
  if (field.kind === "reason") return reasonCell(record, context);
  if (value === null) return [];
  if (field.kind === "number") return [number(value)];
  if (field.kind === "time") return [element("time", isoTime(value).slice(0, 10), { title: isoTime(value) })];
  return [field.kind === "hundredths" ? (value / 100).toFixed(2) : String(value)];
}

function tableRow(record, fields, context) {
  const line = document.createElement("tr");
  for (const field of fields) {
    const cell = line.insertCell();
    cell.className = classOf(field);
    cell.dataset.title = field.title;
    cell.append(...cellContent(record, field, context));
  }
  return line;
}
