// All of a workflow's open rejects, in full.
import {Pages} from "./api.js";
import {el} from "./dom.js";
import {counted} from "./format.js";
import {commands, heading, originOf, pageEnd, reject, rows, section} from "./parts.js";

export class RejectsView {
  constructor({workflow}, changed) {
    this.workflow = workflow;
    this.title = `Rejects of ${workflow}`;
    this.statusQuery = {workflow, items: 0};
    this.pages = {rejects: new Pages("rejects", {workflow}, changed)};
  }

  render(status) {
    const w = status.workflows.find(w => w.name === this.workflow);
    const {rejects} = this.pages;
    return el("article", {"data-key": `rejects ${this.workflow}`},
      heading(this.workflow, "rejects"),
      el("div.details.beside",
        section("rejects", w && status.broker ? `${counted(w.rejects.count, "open reject")}, newest first` : "Open rejects",
          rows(rejects.items, r => r.sequence, r => reject(r, originOf(r))),
          pageEnd(rejects, "rejects", "There are none.")),
        w?.rejects.count > 0 && section("repairs", "Repair",
          commands(w.commands, "rejects"),
          w.kind === "source" && el("p.quiet.more", "To correct the records themselves, open their file."))));
  }
}
