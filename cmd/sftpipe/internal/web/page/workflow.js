// The view of one workflow. What needs fixing comes first.
import {get} from "./api.js";
import {batch} from "./batch.js";
import {chart} from "./chart.js";
import {el} from "./dom.js";
import {counted, elapsed, localTimes, number, when} from "./format.js";
import * as parts from "./parts.js";

const {fileLink, line, link, message, rows, section} = parts;

// shownRejects leaves room for the commands. The view of rejects has all.
const shownRejects = 3;

function leaders({instances, polled}) {
  const words = {leading: "Led by", retrying: "Being retried by", dead: "Last led by"};
  const each = instances.map(i => `${words[i.state]} ${i.host}, pid ${i.pid}` + (i.state === "dead" ? `, at ${when(i.heard)}` : ""));
  return [each.join(" · ") || "No leader", polled && ` · polled ${when(polled)}`];
}

// figures shows dashes where the broker could not be read, since zeros would say that nothing is wrong.
function figures(w, known) {
  const figure = (name, n, severity) => el(`div.${n > 0 && severity ? severity : "plain"}`,
    el("dt", name), el("dd", known && n !== undefined ? number(n) : "–"));
  return el("dl.figures",
    w.kind === "sink" ? figure("lag", w.lag) : figure("waiting", w.polled || w.waiting.count ? w.waiting.count : undefined),
    figure("in progress", w.inProgress.count),
    figure("done", Math.max(w.done.count, w.remembered)),
    figure("failed", w.failed.count, "error"),
    figure("rejects", w.rejects.count, "warning"));
}

function messages(w, now) {
  return el("div.messages",
    w.paused && message("info", `It is ${w.paused}.`),
    w.problems.map(text => message("error", localTimes(text))),
    w.silence && message("warning", `No file has come for ${elapsed(w.silence.since, now)}, since ${when(w.silence.since)}.`),
    w.slowPath && message("info", `Publishing is slow: ${w.slowPath}`));
}

function lastFile(w, now) {
  const last = parts.lastFile(w);
  return last ? `Last file ${elapsed(last.time, now)} ago, at ${when(last.time)}` : "No file yet";
}

function doneFacts(f) {
  if (f.duplicate) return `a duplicate · ${when(f.time)}`;
  return [counted(f.records, "event"), f.rejected > 0 && `, ${number(f.rejected)} rejected`, ` · ${when(f.time)}`];
}

export class WorkflowView {
  constructor(parameters, changed) {
    this.parameters = parameters;
    this.changed = changed;
    this.name = parameters.workflow;
    this.title = this.name;
    this.items = Number(parameters.items ?? 10);
    this.statusQuery = {workflow: this.name, items: this.items};
  }

  async refresh() {
    this.charts = await get("throughput", {workflow: this.name}).catch(() => this.charts);
    this.changed();
  }

  // list is a section with the first items of a list. If there are more, rest says how to see them.
  list(name, title, {count, items}, row, rest, always) {
    const keyOf = item => item.sequence ?? `${item.path} ${item.location ?? ""} ${name === "done" ? item.time : ""}`;
    const hasMore = count > items.length;
    return count > 0 && section(name, [title, hasMore && el("span.quiet", `${items.length} of ${number(count)}`)],
      rows(items, keyOf, row), hasMore && rest, always);
  }

  showMore(what) {
    return el("p.more", link(`Show more ${what}`, "workflow", {...this.parameters, items: 10 * Math.max(this.items, 1)}));
  }

  details(w, now) {
    const workflow = w.name;
    const name = f => fileLink(workflow, f.path);
    // A report names only some of the files on the server.
    const moreOnServer = (list, what) => (list.items.length < this.items ? parts.commands(w.commands, "files") : this.showMore(what));
    const moreFailures = w.kind === "source"
      ? this.showMore("failed files")
      : el("p.more", link("All failed files", "history", {workflow, outcome: "failed"}));
    const rejects = {count: w.rejects.count, items: w.rejects.items.slice(0, shownRejects)};
    return el("div.details",
      this.list("failures", "Failed", w.failed, f => parts.failure(f, name(f)), moreFailures),
      this.list("rejects", "Rejects", rejects, r => parts.reject(r, parts.originOf(r)), null,
        [el("p.more", link("All rejects in full, and how to repair them", "rejects", {workflow}))]),
      w.warnings.length > 0 && section("warnings.wide", "Notices",
        rows(w.warnings, n => n.time, n => line(el("span.reason.warning", n.text), when(n.time)))),
      w.batch && batch(w.batch, this.showMore("of the batch")),
      this.list("transfers", "In progress", w.inProgress, t => parts.transfer(t, name(t)), this.showMore("files in progress")),
      this.list("waiting", "Waiting", w.waiting, f => parts.waiting(f, name(f), now), moreOnServer(w.waiting, "waiting files")),
      this.list("done", w.kind === "sink" ? "Written" : "Done", w.done, f => line(name(f), doneFacts(f)), null,
        el("p.more", link("All files in the history", "history", {workflow}))),
      this.list("skipped", "Skipped by a filter", w.skipped, f => parts.skipped(f, name(f)), moreOnServer(w.skipped, "skipped files")),
      this.list("watched", "Delivered, and watched in case the upload resumes", w.watched,
        f => parts.waiting(f, name(f), now), this.showMore("watched files")));
  }

  render(status) {
    const w = status.workflows.find(w => w.name === this.name);
    if (!w) return message("error", `There is no workflow "${this.name ?? ""}" in this configuration.`);
    const known = status.broker !== "";
    const [from, to] = w.kind === "source" ? [w.url, w.subject] : [w.subject, w.url];
    return el("article", {id: `workflow-${w.name}`, "data-key": `workflow ${w.name}`},
      el("header",
        el("h2", w.name), el("span.quiet", w.kind), parts.badges(w),
        el("span.quiet.aside", known && lastFile(w, status.time))),
      el("div.line.route", el("span.path", from, " → ", to), el("span", known && leaders(w))),
      messages(w, status.time),
      el("div.activity", figures(w, known), this.charts && chart(this.charts, this.parameters)),
      this.details(w, status.time));
  }
}
