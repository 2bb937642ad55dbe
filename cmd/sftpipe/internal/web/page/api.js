// Requests to the server, and the addresses of views.

function queryOf(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined && value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export const addressOf = (view, parameters = {}) => `#/${view}${queryOf(parameters)}`;

// get throws an Error with the server's own words, or one with unanswered set.
export async function get(endpoint, parameters = {}) {
  const timeout = 30000;
  // fetch refuses an address with a login in it, which a relative one would inherit.
  const url = new URL(`api/${endpoint}${queryOf(parameters)}`, location.origin + location.pathname);
  let answer, text;
  try {
    answer = await fetch(url, {signal: AbortSignal.timeout(timeout)});
    text = await answer.text();
  } catch {
    throw Object.assign(new Error("sftpipe does not answer."), {unanswered: true});
  }
  if (!answer.ok) throw new Error(text.trim());
  return JSON.parse(text);
}

// Pages collects the results of a search, a page at a time.
export class Pages {
  static length = 50;
  items = [];
  next;
  error = "";
  loaded = false;
  // searching is set while a reader waits for results, which a refresh does not make them do.
  searching = false;
  #reading;
  #closed = false;
  #extended = false;

  constructor(endpoint, parameters, changed) {
    this.endpoint = endpoint;
    this.parameters = parameters;
    this.changed = changed;
  }

  // refresh reads the first page again, unless the reader has asked for more than that.
  async refresh() {
    if (!this.#extended) await this.#read([], undefined);
  }

  async more() {
    this.#extended = true;
    await this.#reading;
    if (this.next) await this.#read(this.items, this.next);
  }

  close() {
    this.#closed = true;
  }

  #read(earlier, cursor) {
    this.#reading ??= this.#fill(earlier, cursor).finally(() => (this.#reading = undefined));
    return this.#reading;
  }

  // A long search answers in parts, so #fill asks until it has a page or the end.
  async #fill(earlier, cursor) {
    const isRefresh = this.loaded && !cursor;
    const found = [];
    this.searching = !isRefresh;
    this.changed();
    try {
      do {
        const page = await get(this.endpoint, {...this.parameters, cursor, limit: Pages.length - found.length});
        found.push(...page.items);
        cursor = page.next;
        if (!isRefresh) this.#show(earlier, found, cursor);
      } while (cursor && !this.#closed && !this.#isPage(found));
      this.#show(earlier, found, cursor);
      this.loaded = true;
      this.error = "";
    } catch (error) {
      this.error = error.unanswered && this.loaded ? "" : error.message;
    }
    this.searching = false;
    this.changed();
  }

  #isPage(found) {
    const mostCharacters = 1 << 20;
    return found.length >= Pages.length || found.reduce((sum, item) => sum + (item.text?.length ?? 0), 0) > mostCharacters;
  }

  #show(earlier, found, cursor) {
    this.items = [...earlier, ...found];
    this.next = cursor;
    this.changed();
  }
}
