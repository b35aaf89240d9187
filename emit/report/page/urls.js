// How URLs are shown, matched and exported. Pure.
"use strict";

// As `readable` in text.py.
function readable(url) {
  return url.replace(/(?:%[89a-f][0-9a-f])+/gi, (escapes) => {
    const text = decoded(escapes);
    return /[\p{C}\p{Z}\ufffd]/u.test(text) ? escapes : text;
  });
}

function decoded(text) {
  return text.replace(/(?:%[0-9a-f]{2})+/gi, (escapes) => {
    try {
      return decodeURIComponent(escapes);
    } catch {
      return escapes;
    }
  });
}

// What all spellings of a URL have in common.
const folded = (text) => decoded(text).normalize("NFC").toLowerCase();

function parts(url) {
  const [path, ...query] = url.split("?");
  return { path, pairs: query.join("?").split("&").filter(Boolean) };
}

const plainHost = (host) => host.toLowerCase().replace(/:(80|443)$/, "");
// A folder's own page, be that /docs, /docs/ or /docs/index.html.
const bare = (path) => path.replace(/\/((index|default)\.\w+)?$/, "");
const nameOf = (pair) => pair.split("=")[0].toLowerCase();

// Read what was typed as a URL, in the form in which the site's are stored. Null for mere words.
function asUrl(typed, { hosts, removedNames }) {
  const text = typed.trim();
  const [, scheme, start, rest] = text.match(/^((?:https?:)?\/\/)?([^/?#]*)(.*)$/is);
  const isOwn = hosts.map(plainHost).includes(plainHost(start));
  const isHost = Boolean(scheme) || isOwn || (/^[\w-]+(\.[\w-]+)+$/.test(start) && /^\//.test(rest) && !/\.(php|aspx?)$/i.test(start));
  if (!isHost && !rest) return null;
  const { path, pairs } = parts((isHost ? rest : text).replace(/#.*/s, "").replace(/^\/?/, "/"));
  // A parameter such as utm_source is never stored.
  const kept = pairs.filter((pair) => !new RegExp(`^(?:${removedNames})$`).test(nameOf(pair)));
  kept.sort((one, other) => (nameOf(one) > nameOf(other)) - (nameOf(one) < nameOf(other)));
  const url = path + (kept.length ? `?${kept.join("&")}` : "");
  return { url, isWhole: isHost, isElsewhere: isHost && !isOwn };
}

// Return a test for the folded URLs that are like what was typed.
function likeness(typed, asked) {
  if (!asked) return (url) => folded(typed).split(/\s+/).every((word) => url.includes(word));
  const path = parts(folded(asked.url)).path;
  const isPart = bare(path) !== "" || !asked.url.includes("?");
  return (url) => bare(parts(url).path) === bare(path) || (isPart && url.includes(path));
}

function crc32(text) {
  let sum = -1;
  for (const byte of new TextEncoder().encode(text)) {
    sum ^= byte;
    for (let bit = 0; bit < 8; bit++) sum = (sum >>> 1) ^ (sum & 1 ? 0xedb88320 : 0);
  }
  return (~sum >>> 0).toString(16).padStart(8, "0");
}

const isoTime = (seconds) => new Date(seconds * 1000).toISOString().replace(".000", "");

// As `_cell` in export.py. `formula` is the pattern of text.py.
function csvCell(field, value, { base, formula }) {
  if (value === null) return "";
  if (field.kind === "time") return isoTime(value);
  if (field.kind === "hundredths") return (value / 100).toFixed(2);
  const isUrl = field.kind === "url";
  let text = isUrl ? base + value : String(value);
  if (isUrl && field.name !== "url") text = text.replace(new RegExp(formula, "g"), "%3B$1");
  return isUrl || /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function csv(fields, rows, spelling) {
  const exported = fields.filter((field) => field.isExported);
  const line = (row) => exported.map((field) => csvCell(field, row[fields.indexOf(field)], spelling));
  return [exported.map((field) => field.name), ...rows.map(line)].map((cells) => `${cells}\n`);
}

