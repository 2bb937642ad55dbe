//go:build unix

package web

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sftpipe/sftpipe/test/rig"
)

var screenshots = flag.String("screenshots", "", "a `folder` for pictures of the page")

type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T, path string) browser {
	// chromedp adds --no-sandbox for root alone. The browser can look up no name but one, which stands for a hostile site's.
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(rig.Timeout),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP rebound.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := browser{t, ctx}
	b.do()
	return b
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, actions...); err != nil {
		b.t.Fatal(err)
	}
}

func (b browser) eval(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

func (b browser) want(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

// await waits until an element shows all of some texts.
func (b browser) await(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		rig.Await(b.t, fmt.Sprintf("%q in %s", text, selector), func() bool {
			return strings.Contains(b.eval(fmt.Sprintf("document.querySelector(%q)?.innerText", selector)), text)
		})
	}
}

func (b browser) shoot(name string) {
	b.t.Helper()
	if *screenshots == "" {
		return
	}
	png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(filepath.Join(*screenshots, name+".png"), png, 0o600)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}

func TestPage(t *testing.T) {
	path := program(t, "chromium", "chromium-browser", "google-chrome")
	w, s := troubledNight(t)
	b := openBrowser(t, path)
	console := chromedp.Console(b.ctx)
	b.do(chromedp.EmulateViewport(1200, 800), chromedp.Navigate("http://"+s.addr+"/"))

	b.await("#summary", "1 workflow not healthy, 1 failed file")
	b.await("article:first-child", "nightly", "unhealthy", "is past its deadline")
	b.await("#workflow-orders header", "healthy", fmt.Sprintf("pid %d", os.Getpid()))
	b.await("#workflow-orders .chart", "2 events in 10 min")
	b.await("#workflow-orders .failures", markup, "line 1", `sftpipe retry orders '<img src=x onerror=alert(1)>'\''$(x).json'`)
	b.await("#workflow-orders .rejects", "monday.csv #2", "2,York,<b>surplus</b>", "sftpipe tail --rejects orders")
	b.await("#workflow-export .done", "orders-000001.csv", "2 events")
	b.await("#workflow-slow .figures", "lag\n2")
	b.await("#workflow-archive .transfers", "history.csv", "% of 8.0 MiB")
	rig.Await(t, "a bar that is partly full", func() bool {
		return b.eval(`(p => p > 0 && p < 1)(document.querySelector("#workflow-archive progress").position)`) == "true"
	})
	b.await("#workflow-nightly .batch", "overdue", "customers.csv\nstored", "prices.csv\nnot here yet", "invoices.csv\narrived, waits for prices.csv")
	b.want(`[...document.querySelectorAll(".graph path")].map(p => p.getAttribute("class"))`, "met,unmet,unmet")
	b.want(`document.querySelectorAll("main img, main b").length`, "0")
	b.want(`performance.getEntriesByType("resource").filter(r => !r.name.startsWith(location.origin)).length`, "0")

	for name, width := range map[string]int64{"desk": 1200, "phone": 360} {
		b.do(chromedp.EmulateViewport(width, 800))
		b.want("document.documentElement.scrollWidth <= document.documentElement.clientWidth", "true")
		b.shoot(name)
	}

	// A command that is selected stays so while the page follows the work.
	b.do(chromedp.Click(chromedp.CSS(`[data-span="1"]`)), chromedp.Click(chromedp.CSS(".rejects [data-copy]")))
	w.SFTP.Put("night/prices.csv", []byte("id\n1\n"))
	b.await("#workflow-nightly .batch", "invoices.csv\nstored")
	b.await("#workflow-nightly .chart", "3 events in 24 h")
	b.want("getSelection()", "sftpipe tail --rejects orders")

	b.eval(`console.log("the end")`)
	for message, err := range console {
		if err != nil {
			t.Fatal(err)
		} else if message.Text == "the end" {
			break
		}
		t.Errorf("the console says: %s", message)
	}

	w.NATS.Stop()
	b.await("#notice", "no connection to the broker")
	b.await("#workflow-orders .figures", "failed\n–")
	b.shoot("no-broker")
	s.Close()
	b.await("#notice", "sftpipe does not answer")

	_, port, _ := strings.Cut(serve(t, w, s.Connector).addr, ":")
	b.do(chromedp.Navigate("http://rebound.example:" + port + "/api/status"))
	b.await("body", "http.allowedHosts")
}
