// The chart of a workflow's events.
import {addressOf} from "./api.js";
import {el, svg} from "./dom.js";
import {counted, duration, number, when} from "./format.js";

const spans = ["10m", "24h"];

// chart shows the span that the view's parameters name.
export function chart(charts, parameters) {
  const chosen = parameters.span === spans[0] ? 0 : 1;
  const {step, end, events} = charts[chosen];
  const counts = events[parameters.workflow];
  const peak = Math.max(...counts);
  const spanOf = c => duration(c.step * c.events[parameters.workflow].length);
  const caption = `${counted(counts.reduce((a, b) => a + b), "event")} in ${spanOf(charts[chosen])}`;
  const bars = counts.map((count, i) => {
    const height = count ? Math.max(3, (50 * count) / peak) : 1;
    const from = Date.parse(end) - (counts.length - i) * step * 1000;
    return svg("rect", {x: 10 * i + 1, y: 50 - height, width: 8, height, class: count ? "some" : "zero"},
      svg("title", {}, `${counted(count, "event")} from ${when(from)}`));
  });
  const choices = charts.map((c, i) =>
    el("a", {href: addressOf("workflow", {...parameters, span: spans[i]}), "aria-current": i === chosen && "true", "data-span": spans[i]}, spanOf(c)));
  return el("figure.chart",
    svg("svg", {viewBox: `0 0 ${10 * counts.length} 50`, preserveAspectRatio: "none", role: "img", "aria-label": caption}, bars),
    el("figcaption",
      el("span", {title: "Events count when their file ends"}, caption, peak > 0 && `, peak ${number(peak)} in ${duration(step)}`),
      el("span.spans", choices)));
}
