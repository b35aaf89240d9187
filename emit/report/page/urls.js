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

const withoutWww = (host) => host.toLowerCase().replace(/^www\./, "");
// A folder's own page, be that /docs, /docs/ or /docs/index.html.
const bare = (path) => path.replace(/\/((index|default)\.\w+)?$/, "");

// Return ever looser tests of a folded URL. The first that finds anything decides.
function matchers(typed, hosts) {
  const text = typed.trim();
  const [, scheme, host, rest] = text.match(/^((?:https?:)?\/\/)?([^/?#]*)(.*)$/is);
  const isPasted = Boolean(scheme) || (rest !== "" && hosts.map(withoutWww).includes(withoutWww(host)));
  const wanted = folded((isPasted ? rest.replace(/^\/?/, "/") : text).replace(/(.)#.*/s, "$1"));
  const words = wanted.split(/\s+/);
  const hasWords = (url) => words.every((word) => url.includes(word));
  if (!wanted.startsWith("/")) return [hasWords];
  // Whatever else a pasted URL carries, such as ?utm_source=x, does not select a page.
  const { path, pairs } = parts(wanted);
  const isPage = (url) => {
    const own = parts(url);
    return own.path === path && own.pairs.every((pair) => pairs.includes(pair));
  };
  const isExact = (url) => isPage(url) && parts(url).pairs.length === pairs.length;
  const isAlike = (url) => bare(url) === bare(path);
  if (!isPasted) return [hasWords, isPage, isAlike];
  return [isExact, isPage, isAlike, (url) => url.startsWith(path)];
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
  const line = (row) => fields.map((field, column) => csvCell(field, row[column], spelling));
  return [fields.map((field) => field.name), ...rows.map(line)].map((cells) => `${cells}\n`);
}

