// Asks for the status every two seconds while the page is in view, and shows it.
import {drawEdges} from "./batch.js";
import {counted, el, patch, when} from "./dom.js";
import {card} from "./workflow.js";

const $ = selector => document.querySelector(selector);
let status, charts, span = 0;

function summarise(text, mood) {
  $("#summary").className = `badge ${mood}`;
  if ($("#summary").textContent !== text) $("#summary").textContent = text;
  document.title = `${text} · sftpipe`;
}

function notify(text) {
  $("#notice").hidden = !text;
  if ($("#notice").textContent !== text) $("#notice").textContent = text;
}

const urgency = w => (w.state !== "healthy" ? 2 : w.failed.count > 0 ? 1 : 0);

function render() {
  const workflows = status.workflows.toSorted((a, b) => urgency(b) - urgency(a));
  const down = workflows.filter(w => w.state !== "healthy").length, failed = workflows.reduce((n, w) => n + w.failed.count, 0);
  const troubles = [down > 0 && `${counted(down, "workflow")} not healthy`, failed > 0 && counted(failed, "failed file")].filter(Boolean);
  summarise(troubles.join(", ") || "All healthy", down ? "unhealthy" : failed ? "doubtful" : "healthy");
  notify(status.error ? `What is shown may be incomplete: ${status.error}` : "");
  patch($("main"), el("main", workflows.map(w => card(w, charts[span], status.broker !== ""))));
  drawEdges();
  $("#updated").textContent = `Updated ${when(status.time)}` + (status.broker && ` · broker ${status.broker}`);
}

async function get(path) {
  const answer = await fetch(path, {signal: AbortSignal.timeout(30000)});
  if (!answer.ok) throw new Error(await answer.text());
  return answer.json();
}

async function refresh() {
  try {
    [status, charts] = await Promise.all([get("api/status"), get("api/throughput")]);
  } catch {
    summarise("No answer", "unhealthy");
    notify("sftpipe does not answer." + (status ? ` This is how things stood at ${when(status.time)}.` : ""));
    $("main").className = "stale";
    return;
  }
  render();
}

async function copy(button) {
  const code = button.previousSibling;
  getSelection().selectAllChildren(code);
  // The clipboard is closed to a page that comes over plain HTTP from another machine.
  const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
  button.textContent = copied || document.execCommand("copy") ? "Copied" : "Selected";
}

addEventListener("click", ({target}) => {
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-span]")) {
    span = Number(target.dataset.span);
    for (const button of target.parentNode.children) button.setAttribute("aria-pressed", button === target);
    if (status && !$("main.stale")) render();
  }
});
addEventListener("resize", drawEdges);

async function keepFresh() {
  try {
    if (!document.hidden || !status) await refresh();
  } finally {
    setTimeout(keepFresh, 2000);
  }
}
keepFresh();
