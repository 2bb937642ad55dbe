// The chart of a workflow's events.
import {counted, el, number, svg, when} from "./dom.js";

const duration = seconds => (seconds < 60 ? `${seconds} s` : seconds < 3600 ? `${seconds / 60} min` : `${seconds / 3600} h`);

export function chart({step, end, events}, name) {
  const counts = events[name], peak = Math.max(...counts), total = counts.reduce((a, b) => a + b);
  const span = duration(step * counts.length), caption = `${counted(total, "event")} in ${span}`;
  const bars = counts.map((count, i) => {
    const height = count ? Math.max(3, (50 * count) / peak) : 1;
    const from = Date.parse(end) - (counts.length - i) * step * 1000;
    return svg("rect", {x: 10 * i + 1, y: 50 - height, width: 8, height, class: count ? "some" : "none"},
      svg("title", {}, `${counted(count, "event")} from ${when(from)}`));
  });
  return el("figure.chart",
    svg("svg", {viewBox: `0 0 ${10 * counts.length} 50`, preserveAspectRatio: "none", role: "img", "aria-label": caption}, bars),
    el("figcaption", {title: "What this process has done since it started"},
      el("span", caption), peak > 0 && el("span", `peak ${number(peak)} in ${duration(step)}`)));
}
