// Pieces that several views share.
import {addressOf} from "./api.js";
import {el} from "./dom.js";
import {counted, elapsed, localTimes, number, readable, size, when} from "./format.js";

export const link = (text, view, parameters) => el("a", {href: addressOf(view, parameters), "data-key": view}, text);

export function fileLink(workflow, path) {
  return el("a.path", {href: addressOf("file", {workflow, path}), "data-key": path}, readable(path));
}

export const message = (severity, ...text) => el(`p.message.${severity}`, text);

export function badges(workflow) {
  const troubles = workflow.troubles.length ? workflow.troubles : [{severity: "none", text: "healthy"}];
  return el("span.badges", troubles.map(trouble => el(`span.badge.${trouble.severity}`, trouble.text)));
}

export function command(line, purpose) {
  return line && el("div.suggestion", {"data-key": line},
    purpose && el("p.quiet", `${purpose}:`),
    el("div.command", el("code", line), el("button", {"data-copy": "", "aria-label": `Copy: ${line}`}, "Copy")));
}

export function commands(all, about) {
  return all.filter(c => c.about === about).map(c => command(c.line, c.purpose));
}

// table takes columns of {title, cell, class}. On a phone each cell shows its title itself.
export function table(name, columns, rows, keyOf) {
  const heading = column => el("th", {scope: "col", class: column.class}, column.title);
  const cell = (column, row) => el("td", {"data-title": column.title, class: column.class}, column.cell(row));
  return el(`table.${name}`,
    el("thead", el("tr", columns.map(heading))),
    el("tbody", rows.map(row => el("tr", {"data-key": keyOf(row)}, columns.map(column => cell(column, row))))));
}

export function section(name, title, ...children) {
  return el(`section.${name}`, {"data-key": name}, el("h3", title), children);
}

export const line = (left, ...facts) => el("div.line", left, el("span.quiet", facts));

// pageEnd says what state a search is in, and offers its next page. name tells the view's searches apart.
export function pageEnd(pages, name, nothingFound) {
  const canContinue = pages.next && (pages.loaded || !pages.searching);
  return el("div.end", {"data-key": name},
    pages.error && message("error", pages.error),
    canContinue && el("button", {"data-more": name}, `Show more ${name}`),
    el("p.quiet", {role: "status"}, pages.searching ? "Searching…" : pages.loaded && pages.items.length === 0 && nothingFound));
}

// errorOf leaves out the file's name, with which the error may begin.
export function errorOf({error, path}) {
  const name = `${readable(path)}: `;
  return error && el("p.reason.error", error.startsWith(name) ? error.slice(name.length) : error);
}

// lastFile returns the file that ended last, well or badly.
export function lastFile({done, failed}) {
  const latest = [done.items[0], failed.items[0]].filter(Boolean);
  return latest.toSorted((a, b) => Date.parse(b.time) - Date.parse(a.time))[0];
}

export function outcomeBadge(notice) {
  const outcome = notice.kind.replace(/^file\./, "").replaceAll(".", " ");
  if (outcome === "failed") return el("span.badge.error", outcome);
  if (notice.rejected > 0 && notice.records === 0) return el("span.badge.error", "all rejected");
  if (notice.rejected > 0) return el("span.badge.warning", outcome);
  return el(`span.badge.${outcome === "completed" || outcome === "written" ? "none" : "info"}`, outcome);
}

export function failure(f, title) {
  return [
    line(title, f.records > 0 && `${counted(f.records, "event")} stored · `, when(f.time)),
    el("p.reason.error", localTimes(f.error)),
    el("p.quiet", f.location && ["It is now ", el("span.path", readable(f.location)), ". "], f.advice),
    command(f.command),
  ];
}

export function transfer(t, title) {
  const known = t.size > 0;
  const part = known && `${Math.min(100, Math.floor((100 * t.bytes) / t.size))}% of ${size(t.size)} · `;
  return [
    line(title, part, counted(t.records, "record")),
    known && el("progress", {max: t.size, value: t.bytes, "aria-label": readable(t.path)}),
  ];
}

export function waiting(f, title, now) {
  return [line(title, f.since && `for ${elapsed(f.since, now)}`), el("p.quiet", localTimes(readable(f.why)))];
}

export function skipped(f, title) {
  return [line(title, f.since && `modified ${when(f.since)}`), el("p.quiet", localTimes(f.why))];
}

export function reject(r, title) {
  return [
    line(title, r.part && `part ${r.part} · `, when(r.time)),
    el("p.reason.warning", r.reason),
    el("pre.record", r.text || r.excerpt),
  ];
}

// originOf names a reject's file, as a link, and its record.
export function originOf(r) {
  if (!r.path) return el("span.path", r.origin);
  return el("span", fileLink(r.workflow, r.path), r.entry && el("span.path", `:${readable(r.entry)}`), ` record ${number(r.record ?? 0)}`);
}

export const rows = (items, keyOf, row) => el("ul.rows", items.map(item => el("li", {"data-key": keyOf(item)}, row(item))));

export function heading(workflow, ...children) {
  return el("header", el("h2", workflow && [link(workflow, "workflow", {workflow}), " / "], children));
}
