// Shows the view that the address names, and keeps it and the headline up to date.
//
// A view has a title, the statusQuery that it needs, and render(status). It may have refresh(), and searches in pages.
import {addressOf, get} from "./api.js";
import {drawEdges} from "./batch.js";
import {el, update} from "./dom.js";
import {FileView} from "./file.js";
import {when, zone} from "./format.js";
import {HistoryView} from "./history.js";
import {Overview} from "./overview.js";
import {RejectsView} from "./rejects.js";
import {WorkflowView} from "./workflow.js";

const views = new Map([["workflow", WorkflowView], ["history", HistoryView], ["rejects", RejectsView], ["file", FileView]]);

// These are milliseconds.
const refreshEvery = 2000;
const searchEvery = 10000;
// A server that takes longer than this counts as not answering.
const answerWithin = 4000;
const typingPause = 250;

const $ = selector => document.querySelector(selector);

let view;
let viewName;
// status is the latest answer for this view. fault says why there has been none since.
let status;
let fault = "";

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function renderHeadline() {
  const {severity, text} = fault ? {severity: "error", text: "No answer"} : status?.summary ?? {severity: "info", text: "Loading…"};
  $("#summary").className = `badge ${severity}`;
  setText($("#summary"), text);
  document.title = [text, view.title, "sftpipe"].filter(Boolean).join(" · ");

  let notice = status?.error ? `What is shown may be incomplete: ${status.error}` : "";
  if (fault) notice = fault + (status ? ` This is how things stood at ${when(status.time)}.` : "");
  $("#notice").hidden = !notice;
  setText($("#notice"), notice);
}

function render() {
  renderHeadline();
  if (!status) {
    if (fault) $("main").replaceChildren();
    return;
  }
  update($("main"), el(fault ? "main.stale" : "main", {tabindex: -1}, view.render(status)));
  drawEdges();
  setText($("#zone"), `Times in ${zone()}`);
  setText($("#updated"), `Updated ${when(status.time)}` + (status.broker && ` · broker ${status.broker}`));
}

// readStatus falls back to the whole status if the view's workflow is gone, so that the headline stays true.
async function readStatus(query) {
  try {
    return await get("status", query);
  } catch (error) {
    if (error.unanswered || !query.workflow) throw error;
    return get("status", {items: 0});
  }
}

async function refreshStatus(asking) {
  const show = (newStatus, newFault) => {
    if (asking !== view) return;
    status = newStatus;
    fault = newFault;
    render();
  };
  const overdue = setTimeout(() => show(status, "sftpipe does not answer."), answerWithin);
  try {
    show(await readStatus(asking.statusQuery), "");
  } catch (error) {
    show(status, error.message);
  } finally {
    clearTimeout(overdue);
  }
}

async function refreshSearches(asking) {
  await Promise.all(Object.values(asking.pages ?? {}).map(pages => pages.refresh()));
}

// repeat runs a task again and again, for as long as a view is shown.
async function repeat(shown, task, pause) {
  while (shown === view) {
    await task(shown);
    await new Promise(resume => setTimeout(resume, pause));
  }
}

function navigate() {
  const address = new URL(location.hash.slice(1).replace(/^\/*/, "/"), location.origin);
  const name = views.has(address.pathname.slice(1)) ? address.pathname.slice(1) : "overview";
  const parameters = Object.fromEntries(address.searchParams);
  const before = view;
  for (const pages of Object.values(before?.pages ?? {})) pages.close();
  const shown = new (views.get(name) ?? Overview)(parameters, () => shown === view && render());
  view = shown;

  // A new search or chart in the same view keeps the status, the focus and the scroll position.
  if (name !== viewName || view.title !== before.title) {
    status = undefined;
    $("main").replaceChildren();
    if (before) $("main").focus({preventScroll: true});
    scrollTo(0, 0);
  }
  viewName = name;
  for (const tab of document.querySelectorAll("nav [data-view]")) tab.ariaCurrent = tab.dataset.view === name ? "page" : null;
  render();

  // A hidden tab still asks for the status, since its title shows the headline.
  let first = true;
  const whileVisible = task => asking => (first || !document.hidden) && task(asking);
  repeat(shown, refreshStatus, refreshEvery);
  repeat(shown, whileVisible(asking => asking.refresh?.()), refreshEvery);
  repeat(shown, whileVisible(refreshSearches), searchEvery);
  first = false;
}

// search puts a form's values into the address. It replaces the entry in the browser's history, so that Back leaves the view.
function search(form) {
  if (!form.isConnected) return;
  const address = addressOf(form.dataset.view, Object.fromEntries(new FormData(form)));
  if (address === location.hash) return;
  history.replaceState(null, "", address);
  navigate();
}

async function copy(button) {
  const code = button.previousSibling;
  getSelection().selectAllChildren(code);
  // The clipboard is closed to a page that comes over plain HTTP from another machine.
  const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
  button.textContent = copied || document.execCommand("copy") ? "Copied" : "Selected";
}

let typing;
addEventListener("input", ({target}) => {
  clearTimeout(typing);
  typing = setTimeout(() => search(target.form), typingPause);
});
addEventListener("submit", event => {
  event.preventDefault();
  search(event.target);
});
addEventListener("click", ({target}) => {
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-more]")) view.pages[target.dataset.more].more();
});
addEventListener("hashchange", () => {
  navigate();
  $("main form")?.reset(); // its fields then show the new address
});
addEventListener("resize", drawEdges);
navigate();
