// The card of one workflow. What needs mending comes first.
import {batch} from "./batch.js";
import {chart} from "./chart.js";
import {counted, el, number, size, when} from "./dom.js";

// recent is how many rejects, waiting files and finished files are shown.
const recent = 3;

const command = line => line && el("div.command", el("code", line), el("button", {"data-copy": ""}, "Copy"));

function list(name, title, {count, items}, limit, row, after) {
  const shown = items.slice(0, limit);
  return shown.length > 0 && el(`section.${name}`,
    el("h3", title, count > shown.length && el("span.quiet", `${shown.length} of ${number(count)}`)),
    el("ul.rows", shown.map(item => el("li", row(item)))), after);
}

const line = (path, facts) => el("div.line", el("span.path", path), el("span.quiet", facts));

const failure = f => [
  line(f.path, [f.records > 0 && `${counted(f.records, "event")} stored · `, when(f.time)]),
  el("p.reason", f.error),
  el("p.quiet", f.location && `It is now ${f.location}. `, f.advice),
  command(f.command),
];

const reject = r => [line(r.origin, when(r.time)), el("p.reason", r.reason), r.excerpt && el("p.excerpt", r.excerpt)];

const warning = n => el("div.line", el("span.reason", n.text), el("span.quiet", when(n.time)));

function transfer(t) {
  const known = t.size > 0, part = known && `${Math.min(100, Math.floor((100 * t.bytes) / t.size))}% of ${size(t.size)} · `;
  return [
    line(t.path, [part, counted(t.records, "record")]),
    known && el("progress", {max: t.size, value: t.bytes, "aria-label": t.path}),
  ];
}

const done = f => line(f.path, [counted(f.records, "event"), f.rejected > 0 && `, ${number(f.rejected)} rejected`, ` · ${when(f.time)}`]);

function leaders({instances, polled}) {
  const words = {leading: "Led by", retrying: "Being retried by", dead: "Last led by"};
  const each = instances.map(i => `${words[i.state]} ${i.host}, pid ${i.pid}` + (i.state === "dead" ? `, at ${when(i.heard)}` : ""));
  return [each.join(" · ") || "No leader", polled && ` · polled ${when(polled)}`];
}

function figures(w) {
  const figure = (name, n, mood) => el(`div.${n > 0 && mood ? mood : "plain"}`,
    el("dt", name), el("dd", w.state === "unknown" || n === undefined ? "–" : number(n)));
  return el("dl.figures",
    w.kind === "sink" ? figure("lag", w.lag) : figure("waiting", w.polled || w.waiting.count ? w.waiting.count : undefined),
    figure("in progress", w.inProgress.count),
    figure("done", Math.max(w.done.count, w.remembered)),
    figure("failed", w.failed.count, "bad"),
    figure("rejects", w.rejects.count, "doubtful"));
}

// card shows no figures where the broker could not be read, since zeros would say that nothing is wrong.
export function card(w, throughput, known) {
  const [from, to] = w.kind === "source" ? [w.url, w.subject] : [w.subject, w.url];
  return el(`article.${w.state}`, {id: `workflow-${w.name}`},
    el("header",
      el("h2", w.name), el("span.kind", w.kind), el(`span.badge.${w.state}`, w.state),
      el("p.leader.quiet", known && leaders(w)),
      el("p.route.path", from, el("span.arrow", " → "), to)),
    el("div.problems", w.problems.map(text => el("p.problem", text))),
    el("div.overview", figures(known ? w : {...w, state: "unknown"}), chart(throughput, w.name)),
    el("div.details",
      list("failures", "Failed", w.failed, Infinity, failure),
      list("rejects", "Rejects", w.rejects, recent, reject, command(w.rejectsCommand)),
      list("warnings.wide", "Notices", {count: 0, items: w.warnings}, Infinity, warning),
      w.batch && batch(w.batch),
      list("transfers", "In progress", w.inProgress, Infinity, transfer),
      list("waiting", "Waiting", w.waiting, recent, f => line(f.path, f.why)),
      list("done", w.kind === "sink" ? "Written" : "Done", w.done, recent, done)));
}
