// A batch's open run as a graph, with a column for each step.
import {el, svg} from "./dom.js";
import {counted, readable, when} from "./format.js";
import {message, section} from "./parts.js";

function names({count, items}) {
  return items.map(readable).join(", ") + (count > items.length ? ` and ${count - items.length} more` : "");
}

const words = {expected: "not here yet", arrived: "arrived", reading: "being read", stored: "stored", failed: "failed", skipped: "skipped"};

function graph({count, items}) {
  const steps = [...new Set(items.map(n => n.step))];
  const node = n => {
    // The files of a manifest's stage name no needs, and wait for the stage before.
    const needs = n.needs ?? (n.waitsFor ? [n.waitsFor] : []);
    return el(`li.node.${n.state}`, {"data-name": n.name, "data-needs": JSON.stringify(needs)},
      el("span.path", readable(n.name)), el("small", words[n.state], n.waitsFor && `, waits for ${readable(n.waitsFor)}`));
  };
  return [
    el("div.scroller", el("div.graph", svg("svg", {"aria-hidden": "true"}),
      steps.map(step => el("ul", {"aria-label": `Step ${step}`}, items.filter(n => n.step === step).map(node))))),
    count > items.length && el("p.quiet", `and ${counted(count - items.length, "more file")}`),
  ];
}

// drawEdges joins the nodes once the browser has placed them.
export function drawEdges() {
  for (const g of document.querySelectorAll(".graph")) {
    const nodes = new Map([...g.querySelectorAll(".node")].map(n => [n.dataset.name, n]));
    const edges = [...nodes.values()].flatMap(to => JSON.parse(to.dataset.needs).filter(name => nodes.has(name)).map(name => {
      const from = nodes.get(name);
      const middle = n => n.offsetTop + n.offsetHeight / 2;
      const [x1, y1] = [from.offsetLeft + from.offsetWidth, middle(from)];
      const [x2, y2] = [to.offsetLeft - 2, middle(to)];
      return svg("path", {
        d: `M${x1} ${y1}C${x1 + 24} ${y1} ${x2 - 30} ${y2} ${x2 - 6} ${y2}H${x2}m-5 -4l5 4l-5 4`,
        class: from.classList.contains("stored") ? "met" : "unmet",
      });
    }));
    g.firstChild.replaceChildren(...edges);
  }
}

const isCut = list => list.count > list.items.length;

// showMore is offered if any of the batch's lists is cut.
export function batch({open, late, next}, showMore) {
  const lists = [late, ...late.items.map(run => run.missing), ...(open ? [open.nodes, open.missing] : [])];
  return section("batch.wide", ["Batch", open?.overdue && el("span.badge.error", "overdue")],
    open ? [
      el("p.quiet", `Run ${open.id}, open since ${when(open.opened)}`, open.deadline && `, due at ${when(open.deadline)}`),
      open.missing.count > 0 && el("p.missing", "It still lacks ", el("span.path", names(open.missing))),
      graph(open.nodes),
    ] : el("p.quiet", "No run is open."),
    late.items.map(run => run.missing.count > 0 && message("warning", `Run ${run.id} ended without `, el("span.path", names(run.missing)))),
    next && el("p.quiet", `The next run starts at ${when(next)}.`),
    lists.some(isCut) && showMore);
}
