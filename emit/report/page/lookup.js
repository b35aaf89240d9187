// Says whether one URL is listed, and if not, why and what to do. Pure. lookup.py makes its data.

const ASK_EXPLAIN = "To find out, run traffic-sitemap explain URL.";

// What two spellings of one URL have in common. An escaped "/" is no "/".
function comparable(url, { ignoresCase }) {
  const text = decoded(url.replace(/%(2F|3F|26|3D|25)/gi, (_, code) => `%25${code.toUpperCase()}`)).normalize("NFC");
  return ignoresCase ? text.toLowerCase() : text;
}

// As `remedy` in remedies.py. A masked URL is of no use in a rule.
function remedyFor(finding, url, target, data) {
  const path = url === null || url.includes("{") ? "/its/path" : url;
  const fill = { url: path, target: target ? readable(target) : "another URL" };
  return (data.remedies[finding] ?? "").replace(/\{(url|target)\}/g, (_, name) => fill[name]);
}

// A possible secret is shown only as the form that it has, such as /share/{random}.
function fitsMask(mask, url) {
  const literal = mask.replace(/[.*+?^$()|[\]\\]/g, "\\$&");
  const pattern = literal.replaceAll("{date}", "[0-9/]+").replaceAll("{random}", "[^/&?]{6,}").replace(/\{(id|slug)\}/g, "[^/&?]+");
  return new RegExp(`^${pattern}$`).test(url);
}

function byChecksum(url, data) {
  const sum = crc32(url);
  for (const [finding, sums] of Object.entries(data.checksums)) {
    for (let at = sums.indexOf(sum); at >= 0; at = sums.indexOf(sum, at + 1)) {
      if (at % sum.length === 0) return { finding: finding || null };
    }
  }
  return undefined;
}

// For a URL that has no row, since no visit to it was stored.
function unvisited(url, data) {
  const path = parts(folded(url)).path;
  if (!`${path}/`.startsWith(decoded(data.basePath).toLowerCase())) return "outside SiteUrl's path";
  if (data.fileExtensions.includes(path.match(/\.(\w+)$/)?.[1])) return "asset";
  if (path.includes("/.")) return "scanner probe";
  const words = path.slice(decoded(data.basePath).length).split("/").filter(Boolean).map((word) => word.replace(/\.(php|aspx?)$/, ""));
  if (Object.hasOwn(data.firstWords, words[0])) return data.firstWords[words[0]];
  return words.length > 1 && Object.hasOwn(data.lastWords, words.at(-1)) ? data.lastWords[words.at(-1)] : "never seen";
}

// `records` are the rows of all URLs that the page holds. Return the answer's tone and its texts.
function answerFor(asked, records, data) {
  const notListed = (text) => ({ tone: "warn", title: "Not listed", text });
  if (asked.isElsewhere) return notListed(remedyFor("other host", asked.url, null, data));
  const wanted = comparable(asked.url, data);
  const find = (key) => records.find((one) => one.key === key) ?? byChecksum(key, data);
  const found = find(wanted);
  const url = asked.url.replaceAll(" ", "%20");
  if (found?.finding === null) {
    const unread = found.was_read === false ? " The page itself has not been read, so a noindex or a login on it would go unseen." : "";
    const title = data.isRefused ? "Would be listed" : "Listed";
    return { tone: "good", title, text: (data.isRefused ? "The last run published nothing: see the top of this page." : "It is in the sitemap. Nothing to do.") + unread };
  }
  if (found) return notListed(remedyFor(found.finding, found.key === wanted ? found.url : url, found.leads_to, data));
  if (!data.knowsAll) {
    return { tone: "warn", title: "Not in this report", text: `The site has too many URLs for one page. ${ASK_EXPLAIN}` };
  }
  const reason = unvisited(asked.url, data);
  if (reason !== "never seen") return notListed(remedyFor(reason, url, null, data));
  const mask = records.find((one) => one.url.includes("{") && fitsMask(one.key, wanted));
  if (mask) {
    return notListed(`Either nobody has visited it, or it is one of the URLs like ${readable(mask.url)}, which this report hides because they may be private. ${ASK_EXPLAIN}`);
  }
  const { path } = parts(url);
  const isVariant = path !== url && find(comparable(path, data))?.finding === null;
  return notListed(`${remedyFor(isVariant ? "never seen with these parameters" : reason, url, path, data)} If it stays missing, a rule may keep it out. ${ASK_EXPLAIN}`);
}
