// The view of one file: its state, its deliveries with their skipped lines, and its rejects in full.
import {get, Pages} from "./api.js";
import {el} from "./dom.js";
import {counted, number, readable, size, when} from "./format.js";
import * as parts from "./parts.js";

const {line, link, message, pageEnd, rows, section} = parts;

function fact(name, value) {
  return value && [el("dt", name), el("dd", value)];
}

function sequences(n) {
  if (!n.lastSequence || n.records === 0) return "";
  return n.firstSequence ? `${n.firstSequence} to ${n.lastSequence}` : `up to ${n.lastSequence}`;
}

function delivery(n) {
  const path = encoded => encoded && el("span.path", readable(encoded));
  const counts = [
    counted(n.records, "event"),
    n.rejected > 0 && `${number(n.rejected)} rejected`,
    n.filtered > 0 && `${number(n.filtered)} filtered`,
    n.closed > 0 && `${counted(n.closed, "reject")} closed`,
    !n.closed && size(n.size),
  ];
  return [
    line(el("span", parts.outcomeBadge(n), " ", counts.filter(Boolean).join(" · ")), when(n.time)),
    parts.errorOf(n),
    el("dl.facts",
      fact("Same as", n.duplicateOf && parts.fileLink(n.workflow, n.duplicateOf)),
      fact("Subject", n.subject && el("span.path", n.subject)),
      fact("Stream", n.stream),
      fact("Sequences", sequences(n)),
      fact("Moved to", path(n.movedTo)),
      fact("Run", n.batch),
      fact("Delivery", n.delivery),
      fact("Rejects of", n.repairs)),
    n.notes && [el("h4", n.kind === "rejects.dismissed" ? "Dismissed rejects" : "Skipped lines and other notes"), n.notes.map(note => el("pre.record", note))],
  ];
}

function recordOf(r) {
  if (!r.path) return el("span.path", r.origin);
  return el("span", r.entry && [el("span.path", readable(r.entry)), ", "], `Record ${number(r.record ?? 0)} `, el("span.quiet", `of delivery ${r.delivery}`));
}

function present(file, now) {
  const state = (severity, text) => el(`span.badge.${severity}`, text);
  const items = [
    ...file.failed.map(f => [parts.failure(f, state("error", "failed")), parts.command(f.dismissCommand, "Or give it up")]),
    ...file.inProgress.map(t => parts.transfer(t, state("info", "in progress"))),
    ...file.waiting.map(f => parts.waiting(f, state("info", "waiting"), now)),
    ...file.watched.map(f => parts.waiting(f, state("info", "watched"), now)),
    ...file.skipped.map(f => parts.skipped(f, state("info", "skipped by a filter"))),
  ];
  return items.length > 0 && section("present", "Now", el("ul.rows", items.map(item => el("li", item))));
}

export class FileView {
  constructor({workflow, path = ""}, changed) {
    this.workflow = workflow;
    this.path = path;
    this.changed = changed;
    this.title = readable(path);
    this.statusQuery = {workflow, items: 0};
    this.pages = path ? {deliveries: new Pages("history", {workflow, path}, changed)} : {};
  }

  async refresh() {
    const {workflow, path} = this;
    try {
      this.file = await get("file", {workflow, path});
      this.error = "";
    } catch (error) {
      this.error = error.unanswered ? "" : error.message;
    }
    if (!this.pages.rejects && this.file) {
      await this.pages.deliveries.refresh();
      await this.findRejects()?.refresh();
    }
    this.changed();
  }

  // A sink's rejects do not name its file, so they are found by the sequences of the file's events.
  findRejects() {
    const {workflow, path} = this;
    const {firstSequence, lastSequence, rejected} = this.pages.deliveries.items[0] ?? {};
    if (this.file.kind === "source") {
      this.pages.rejects = new Pages("rejects", {workflow, path}, this.changed);
    } else if (rejected > 0 && lastSequence > 0) {
      this.pages.rejects = new Pages("rejects", {workflow, firstSequence, lastSequence}, this.changed);
    }
    return this.pages.rejects;
  }

  rejects() {
    const {rejects, deliveries} = this.pages;
    const wereRejected = deliveries.items.some(n => n.rejected > 0);
    const isSink = this.file?.kind === "sink";
    return rejects && (wereRejected || rejects.items.length > 0) && section("rejects", "Open rejects",
      rows(rejects.items, r => r.sequence, r => parts.reject(r, recordOf(r))),
      pageEnd(rejects, "rejects", isSink ? "None lies between this file's events." : "All have been repaired or dismissed."),
      isSink && el("p.more", link(`All rejects of ${this.workflow}`, "rejects", {workflow: this.workflow})));
  }

  repairs() {
    const {rejects, deliveries} = this.pages;
    const all = this.file?.commands ?? [];
    const ofRejects = rejects?.items.length > 0 ? parts.commands(all, "rejects") : [];
    const ofFile = deliveries.items.length > 0 ? parts.commands(all, "file") : [];
    return el("div.repairs",
      ofRejects.length > 0 && section("repair", "Repair the rejects", ofRejects),
      ofFile.length > 0 && section("replay", "Replay", ofFile));
  }

  render(status) {
    const {deliveries} = this.pages;
    if (!deliveries) return message("error", "This address names no file.");
    return el("article", {"data-key": `file ${this.workflow} ${this.path}`},
      parts.heading(this.workflow, el("span.path", readable(this.path))),
      this.error && this.error !== deliveries.error && message("error", this.error),
      el("div.details.beside",
        el("div.column",
          this.file && present(this.file, status.time),
          section("deliveries", "Deliveries, newest first",
            rows(deliveries.items, n => n.time, delivery),
            pageEnd(deliveries, "deliveries", "The history has none.")),
          this.rejects()),
        this.repairs()));
  }
}
