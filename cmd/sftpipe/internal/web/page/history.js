// The searchable history of files.
import {Pages} from "./api.js";
import {el} from "./dom.js";
import {number, readable, when} from "./format.js";
import {errorOf, fileLink, link, outcomeBadge, pageEnd, table} from "./parts.js";

// globOf makes plain text a search for any name that contains it. Text with * or ? is a glob already.
function globOf(text) {
  if (text === "" || /[*?]/.test(text)) return text;
  const escaped = text.replace(/[[\]{}\\]/g, "\\$&");
  return text.includes("/") ? `**/*${escaped}*` : `*${escaped}*`;
}

// destination is only the folder if the file has kept its name.
function destination({path, movedTo}) {
  const name = path.slice(path.lastIndexOf("/") + 1);
  return readable(movedTo.endsWith(`/${name}`) ? movedTo.slice(0, -name.length) : movedTo);
}

function details(n) {
  return [
    errorOf(n),
    n.duplicateOf && el("p", "the same as ", el("span.path", readable(n.duplicateOf))),
    n.subject && n.records > 0 && el("p", n.kind.endsWith("written") ? "from " : "to ", el("span.path", n.subject)),
    n.closed > 0 && el("p", `closed ${number(n.closed)} of its rejects`),
    n.movedTo && el("p", "moved to ", el("span.path", destination(n))),
  ];
}

const columns = [
  {title: "File", class: "name", cell: n => fileLink(n.workflow, n.path)},
  {title: "Outcome", class: "state", cell: outcomeBadge},
  {title: "Time", class: "time", cell: n => when(n.time)},
  {title: "Workflow", class: "workflow", cell: n => link(n.workflow, "workflow", {workflow: n.workflow})},
  {title: "Records", class: "number", cell: n => number(n.records)},
  {title: "Rejects", class: "number", cell: n => n.rejected > 0 && el("span.warning", number(n.rejected))},
  {title: "Details", class: "facts", cell: details},
];

// select takes choices of [value, text]. A value from the address that is not among them is added.
function select(name, label, chosen, choices) {
  const all = choices.some(([value]) => value === chosen) ? choices : [...choices, [chosen, chosen]];
  return el("select", {name, "aria-label": label}, all.map(([value, text]) => el("option", {value, selected: value === chosen && ""}, text)));
}

export class HistoryView {
  title = "History";
  statusQuery = {items: 0};

  constructor({name = "", workflow = "", since = "", outcome = ""}, changed) {
    this.form = {name, workflow, since, outcome};
    this.pages = {files: new Pages("history", {name: globOf(name.trim()), workflow, since, outcome}, changed)};
  }

  render(status) {
    const {name, workflow, since, outcome} = this.form;
    const {files} = this.pages;
    const same = values => values.map(value => [value, value]);
    return el("article", {"data-key": "history"},
      el("header", el("h2", "History")),
      el("form", {role: "search", "data-view": "history"},
        el("input", {type: "search", name: "name", value: name, placeholder: "Part of a name, or a glob such as acme-*.csv", "aria-label": "File name"}),
        select("workflow", "Workflow", workflow, [["", "All workflows"], ...same(status.workflows.map(w => w.name))]),
        select("outcome", "Outcome", outcome, [["", "Any outcome"], ...same(["completed", "written", "failed", "duplicate", "repaired", "rewritten", "dismissed", "rejects dismissed"])]),
        select("since", "Time", since, [["", "Any time"], ["24h", "Last 24 hours"], ["7d", "Last 7 days"], ["30d", "Last 30 days"]])),
      files.items.length > 0 && table("history", columns, files.items, n => `${n.workflow} ${n.path} ${n.time}`),
      pageEnd(files, "files", "No file matches. One that waits, or that a filter skips, is in its workflow's view."));
  }
}
