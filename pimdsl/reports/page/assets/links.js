// Tables of links. A link is both directions between two cores, or a core and global memory.

const GLOBAL_MEMORY = -1;
const LINKS_ADDED = 100;

/** Heaviest first. `there` is the bytes from `a` to `b`, and only `a` can be global memory. */
const links = report.traffic.links.map(([a, b, messages, there, back]) => {
  return { a, b, messages, there, back, bytes: there + back };
});
const nodeName = (node) => (node === GLOBAL_MEMORY ? "global memory" : `core ${node}`);

/**
 * Lists the first few of `own`, with a button for more.
 * `describe(link)` gives its name and its bytes in each direction, under `headings`.
 */
function linkTable(own, listed, headings, describe) {
  const row = (link) => {
    const [name, ...directions] = describe(link);
    const both = [size(link.bytes), meter(link.bytes / own[0].bytes, themed("transferring"))];
    return tableRow("td", [name, ...directions.map(size), both, count(link.messages)]);
  };
  const head = make("thead", {}, tableRow("th", [...headings, "Both", "Messages"]));
  const body = make("tbody");
  const more = button("", () => list(body.rows.length < own.length ? LINKS_ADDED : 0));

  /** Adds so many rows, or with 0 goes back to the first few. */
  function list(added) {
    const shown = own.slice(0, added ? body.rows.length + added : listed);
    const rest = own.length - shown.length;
    body.replaceChildren(...shown.map(row));
    more.textContent = rest
      ? `Show ${rest > LINKS_ADDED ? `${LINKS_ADDED} of ` : ""}${count(rest)} more`
      : "Show fewer";
    if (!added && more.isConnected) reveal(more);
  }

  list(0);
  if (!own.length) return note("None.");
  return div("links", make("table", {}, head, body), own.length > listed ? more : []);
}

function linksOf({ id }, listed) {
  const own = links.filter(({ a, b }) => a === id || b === id);
  const describe = ({ a, b, there, back }) =>
    a === id ? [nodeName(b), there, back] : [nodeName(a), back, there];
  return own.length ? linkTable(own, listed, ["Link to", "Sent", "Received"], describe) : div("");
}
