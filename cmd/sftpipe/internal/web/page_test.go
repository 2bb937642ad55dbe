//go:build unix

package web

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sftpipe/sftpipe"
	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/test/apptest"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func row(workflow string) string { return fmt.Sprintf("tr[data-key=%q]", workflow) }

func TestPageOnATroubledNight(t *testing.T) {
	t.Parallel()
	b := openBrowser(t)
	w, s := troubledNight(t)
	wantQuiet := b.watchConsole()
	page := "http://" + s.addr + "/"
	b.do(chromedp.Navigate(page))

	b.await("#summary.error", "nightly: batch overdue; orders: 1 failed file, 1 reject; bank: silent")
	b.want(`[...document.querySelectorAll("tbody tr")].map(r => r.dataset.key)`, "nightly,orders,bank,archive,export,slow")
	b.await(row("orders"), "1 failed file", "1 reject", " ago ")
	b.await(row("export"), " ago orders-000001.csv")
	b.await(row("orders"), "1 skipped")
	b.await(row("nightly"), "1 waiting for ")
	b.await(row("bank")+" .badge.warning", "silent")
	b.await(row("slow"), "healthy", "2 events")
	b.await("main header", "Broker storage: ", " of 1.0 GiB")
	b.await("#zone", "Asia/Tokyo")
	b.inspect("overview")

	b.click(row("orders") + " .name a")
	b.await("#workflow-orders", fmt.Sprintf("pid %d", os.Getpid()), "Last file ", "2 events in 24 h")
	b.want("location.hash", "#/workflow?workflow=orders")
	b.await(".failures", markup, "line 1", `sftpipe retry orders '<img src=x onerror=alert(1)>'\''$(x).json'`)
	b.await(".rejects", "monday.csv record 2", "2,York,<b>surplus</b>")
	b.await(".skipped", "readme.pdf", "excludeExt")
	b.click(`[data-span="10m"]`)
	b.await(".chart", "2 events in 10 min")
	b.inspect("workflow")

	b.click(".rejects .more a")
	b.await("main", "1 open reject", "2,York,<b>surplus</b>", "sftpipe rejects list orders", "sftpipe rejects retry orders", "sftpipe rejects dismiss orders")
	b.inspect("rejects")
	b.eval("history.back()")
	b.click(".failures a.path")
	b.await(".present", "failed", "sftpipe retry orders", "sftpipe dismiss orders")
	b.await(".deliveries", "failed", "line 1")
	b.inspect("failed-file")

	b.do(chromedp.Navigate(page + "#/workflow?workflow=archive"))
	b.await(".transfers", "history.csv", "% of 8.0 MiB")
	b.awaitTrue(`(p => p > 0 && p < 1)(document.querySelector("progress").position)`)

	b.do(chromedp.Navigate(page + "#/file?workflow=export&path=orders-000001.csv"))
	b.await("main", "written", "2 events", "sftpipe replay export orders-000001.csv")

	b.do(chromedp.Navigate(page + "#/workflow?workflow=nightly"))
	b.await(".batch", "overdue", "customers.csv\nstored", "prices.csv\nnot here yet", "invoices.csv\narrived, waits for prices.csv")
	b.want(`document.querySelector(".missing").innerText`, "It still lacks prices.csv, payments.csv")
	b.want(`document.querySelector(".messages").innerText.includes("invoices.csv")`, "false")
	b.want(`[...document.querySelectorAll(".graph path")].map(p => p.getAttribute("class"))`, "met,unmet,unmet")
	b.inspect("batch")
	w.SFTP.Put("night/prices.csv", []byte("id\n1\n"))
	b.await(".batch", "invoices.csv\nstored")
	b.await(".chart", "3 events in 24 h")
	wantQuiet()

	b.do(chromedp.Navigate(page + "#/workflow?workflow=absent"))
	b.await("main", `There is no workflow "absent"`)

	b.do(chromedp.Navigate(page + "#/workflow?workflow=orders"))
	w.NATS.Stop()
	b.await("#notice", "no connection to the broker")
	b.await(".figures", "failed\n–")
	b.shoot("no-broker")

	_, port, _ := strings.Cut(s.addr, ":")
	b.do(chromedp.Navigate("http://rebound.example:" + port + "/api/status"))
	b.await("body", "http.allowedHosts")
}

func TestPageFindsAFileAndShowsAllOfIt(t *testing.T) {
	t.Parallel()
	b, w := openBrowser(t), apptest.New(t)
	const name = "Rabatt 10% März\u3000[1].csv"
	longRow := "0,Leeds," + strings.Repeat("surplus ", 100) + "end"
	w.SFTP.Put("in/"+name, []byte("Price list <b>2026</b>\nid,city\n1,York\n"+longRow+"\n"+strings.Repeat("2,Bath,Avon\n", 59)))
	connector, _ := w.Run(w.Config("sources: {orders: {url: SFTP/in/, QUICK, skipLines: 1, move: .done}}", "SFTPIPE_HTTP_PASSWORD=sesame"))
	s := serve(t, w, connector)
	s.password = "sesame"
	s.await("/api/history", 200, "Rabatt")
	for i := range 70 {
		w.SFTP.Put(fmt.Sprintf("in/orders-%02d.csv", i), []byte("title\nid\n1\n"))
	}
	s.await("/api/status", 200, `"done":{"count":71`)

	b.do(chromedp.Navigate("http://anyone:sesame@" + s.addr + "/#/history"))
	wantQuiet := b.watchConsole()
	b.awaitCount("tbody tr", 50)
	b.click("[data-more]")
	b.awaitCount("tbody tr", 71)
	b.awaitCount("[data-more]", 0)

	b.do(chromedp.SendKeys(chromedp.CSS("input"), "[1]"))
	b.awaitCount("tbody tr", 1)
	b.want("location.hash", "#/history?name=%5B1%5D")
	b.want("document.activeElement.value", "[1]")
	b.do(chromedp.Navigate("http://anyone:sesame@" + s.addr + "/#/history?name=10%25+m"))
	b.awaitTrue(`document.querySelector("input")?.value === "10% m"`)
	b.await("tbody", name, "completed", "60")
	b.inspect("history")

	b.click("tbody a.path")
	b.await("h2", name)
	b.await(".deliveries", "1 event · 60 rejected", "files.orders", ".done/"+name, "Price list <b>2026</b>")
	b.await(".repair", "sftpipe rejects export orders '"+name+"' > corrected", "sftpipe rejects resubmit orders '"+name+"' corrected")
	b.await(".rejects li", "Record 2", longRow)
	b.awaitCount(".rejects li", 50)
	b.inspect("file")
	b.click(`[data-more="rejects"]`)
	b.awaitCount(".rejects li", 60)
	wantQuiet()
}

func TestPageKeepsTheFocusWithItsFile(t *testing.T) {
	t.Parallel()
	b, w := openBrowser(t), apptest.New(t)
	for i := range 12 {
		w.SFTP.Put(fmt.Sprintf("in/m%02d.json", i), []byte("{"))
	}
	connector, _ := w.Run(w.Config(oneSource))
	b.do(chromedp.Navigate("http://" + serve(t, w, connector).addr + "/#/workflow?workflow=orders"))
	b.await(".failures h3", "10 of 12")
	b.click(".failures .more a")
	b.awaitCount(".failures li", 12)

	const command = "sftpipe retry orders m05.json"
	b.click(fmt.Sprintf(`[aria-label="Copy: %s"]`, command))
	w.SFTP.Put("in/a.json", []byte("{"))
	b.await(".failures li", "a.json")
	b.want("document.activeElement.previousSibling.innerText", command)
	b.want("getSelection()", command)
}

func TestPageWithManyWorkflows(t *testing.T) {
	t.Parallel()
	b, w := openBrowser(t), apptest.New(t)
	yaml := "sources:\n"
	for i := range 300 {
		yaml += fmt.Sprintf("  partner-%03d: {url: SFTP/in-%[1]d/}\n", i)
	}
	s := serve(t, w, sftpipe.New(w.Config(yaml), sftpipe.Options{}))
	b.do(chromedp.Navigate("http://" + s.addr + "/"))
	b.awaitCount("tbody tr", 300)
	b.want(`document.querySelector("tbody").offsetHeight < 300 * 60`, "true")
	b.do(chromedp.SendKeys(chromedp.CSS("input"), "ner-29"))
	b.awaitCount("tbody tr", 10)
	b.want("location.hash", "#/?filter=ner-29")
	b.inspect("many")
}

func TestPageShowsPausesSlowPathsReloadsAndRetiredWorkflows(t *testing.T) {
	t.Parallel()
	b, w := openBrowser(t), apptest.New(t)
	w.NATS.Create(jetstream.StreamConfig{Name: "OURS", Subjects: []string{"files.>"}})
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	const staysSlow = "SFTPIPE_NATS_ENABLE_FAST_INGEST=false"
	earlier := w.Config("sources: {former: {url: SFTP/in/, QUICK}}", staysSlow)
	if err := sftpipe.New(earlier, sftpipe.Options{Logger: w.Log()}).Once(t.Context()); err != nil {
		t.Fatal(err)
	}
	connector, _ := w.Run(w.Config("sources: {orders: {url: SFTP/, QUICK}}", staysSlow))
	s := serve(t, w, connector)
	s.await("/api/status", 200, `"state":"leading"`)
	if err := connector.Client().Pause(t.Context(), "orders"); err != nil {
		t.Fatal(err)
	}
	_ = connector.Reload(func() (*config.Config, error) { return nil, errors.New("line 3: a mistake") }) // the page shows the error

	b.do(chromedp.Navigate("http://" + s.addr + "/"))
	b.await("#summary.warning", "orders: paused; new configuration refused")
	b.await("main", "line 3: a mistake", "nats stream edit OURS", "sftpipe forget former")
	b.inspect("process")
	b.click(row("orders") + " .name a")
	b.await(".messages", "sftpipe resume orders", "nats stream edit OURS")
}

func TestPageSaysWhenTheProcessHangs(t *testing.T) {
	t.Parallel()
	b, w := openBrowser(t), apptest.New(t)
	w.SFTP.Put("in/a.csv", []byte("id\n1\n"))
	connector, _ := w.Run(w.Config(oneSource))
	link := sftptest.StartLink(t, serve(t, w, connector).addr, time.Millisecond)
	b.do(chromedp.Navigate("http://" + link.Addr + "/"))
	b.await(row("orders"), "healthy", "a.csv")
	b.awaitTrue(`document.title === "All healthy · sftpipe"`)
	const color = `getComputedStyle(document.querySelector("main .badge")).color`
	green := b.eval(color)

	b.eval(`Object.defineProperty(document, "hidden", {value: true})`)
	link.Freeze()
	b.awaitTrue(`document.title === "No answer · sftpipe"`)
	b.await("#notice", "sftpipe does not answer. This is how things stood at ")
	b.want(`getComputedStyle(document.querySelector("main")).opacity`, "1")
	if b.eval(color) == green {
		t.Error("the badge is still green")
	}
	b.shoot("stale")
}
