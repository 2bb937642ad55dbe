// The overview: a row for each workflow, trouble first.
import {el} from "./dom.js";
import {counted, elapsed, localTimes, number, size, when} from "./format.js";
import {badges, fileLink, lastFile, link, message, table} from "./parts.js";

// filterFrom is how many workflows there must be for a filter to be worth its place.
const filterFrom = 10;

const rank = w => ["error", "warning", "info", undefined].indexOf(w.troubles[0]?.severity);

function count(n, severity) {
  return n > 0 && el(`span.${severity}`, number(n));
}

function lastFileCell(w, now) {
  const last = lastFile(w);
  return last && [el("span.age", {title: when(last.time)}, `${elapsed(last.time, now)} ago`), " ", fileLink(w.name, last.path)];
}

function backlog(w, now) {
  if (w.kind === "sink") return w.lag > 0 && counted(w.lag, "event");
  const since = w.waiting.items[0]?.since;
  const parts = [
    w.inProgress.count > 0 && `${number(w.inProgress.count)} in progress`,
    w.waiting.count > 0 && `${number(w.waiting.count)} waiting` + (since ? ` for ${elapsed(since, now)}` : ""),
    w.skipped.count > 0 && `${number(w.skipped.count)} skipped`,
  ];
  return parts.filter(Boolean).join(", ");
}

function columns(now) {
  return [
    {title: "Workflow", class: "name", cell: w => [link(w.name, "workflow", {workflow: w.name}), " ", el("span.quiet", w.kind)]},
    {title: "State", class: "state", cell: w => [badges(w), w.problems.length > 0 && el("p.cause", localTimes(w.problems[0]))]},
    {title: "Last file", class: "last", cell: w => lastFileCell(w, now)},
    {title: "Pending", cell: w => backlog(w, now)},
    {title: "Done", class: "number", cell: w => count(Math.max(w.done.count, w.remembered), "plain")},
    {title: "Failed", class: "number", cell: w => count(w.failed.count, "error")},
    {title: "Rejects", class: "number", cell: w => count(w.rejects.count, "warning")},
  ];
}

function storage({used, limit}) {
  return `Broker storage: ${size(used)}` + (limit ? ` of ${size(limit)} (${Math.floor((100 * used) / limit)}%)` : "");
}

// slowPaths names a few sources that publish slowly, each with its remedy.
function slowPaths(workflows) {
  const named = 3;
  const slow = workflows.filter(w => w.slowPath);
  const nameOf = w => link(w.name, "workflow", {workflow: w.name});
  if (slow.length <= named) return slow.map(w => message("info", nameOf(w), `: ${w.slowPath}`));
  return message("info", `${counted(slow.length, "source")} publish slowly. Each one's view says how to end that, such as `, nameOf(slow[0]), `: ${slow[0].slowPath}`);
}

function retired(names) {
  return names.length > 0 && message("info",
    `Not in this configuration, but with state in the broker: ${names.join(", ")}. If one is retired, run `,
    el("code", `sftpipe forget ${names.length === 1 ? names[0] : "WORKFLOW"}`), ".");
}

export class Overview {
  title = "";
  statusQuery = {items: 1};

  constructor(parameters) {
    this.filter = parameters.filter ?? "";
  }

  render(status) {
    const matches = w => [w.name, w.url, w.subject, ...w.troubles.map(t => t.text)].join("\n").toLowerCase().includes(this.filter.toLowerCase());
    const shown = status.workflows.filter(matches).toSorted((a, b) => rank(a) - rank(b));
    const hasFilter = status.workflows.length >= filterFrom || this.filter !== "";
    return [
      status.reloadError && message("warning", `The new configuration was refused, and the old one keeps running: ${status.reloadError}`),
      el("article", {"data-key": "overview"},
        el("header",
          el("h2", counted(status.workflows.length, "workflow")),
          hasFilter && el("form", {role: "search", "data-view": ""},
            el("input", {type: "search", name: "filter", value: this.filter, placeholder: "Name, server or trouble", "aria-label": "Filter the workflows"})),
          status.storage && el("span.quiet.aside", storage(status.storage))),
        table("workflows", columns(status.time), shown, w => w.name),
        shown.length === 0 && el("p.quiet.end", "No workflow matches.")),
      slowPaths(status.workflows),
      retired(status.retired),
    ];
  }
}
