//go:build unix

package web

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sftpipe/sftpipe/test/rig"
)

var screenshots = flag.String("screenshots", "", "a `folder` for pictures of the page")

const deskWidth, phoneWidth = 1280, 360

type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T) browser {
	path := program(t, "chromium", "chromium-browser", "google-chrome")
	// chromedp adds --no-sandbox for root alone. The browser can look up no name but one, which stands for a hostile site's.
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.Env("TZ=Asia/Tokyo"), chromedp.DisableGPU, chromedp.WSURLReadTimeout(rig.Timeout),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP rebound.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := browser{t, ctx}
	b.do(chromedp.EmulateViewport(deskWidth, 800))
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

// awaitTrue waits until an expression is true.
func (b browser) awaitTrue(expression string) {
	b.t.Helper()
	failedBefore := b.t.Failed()
	defer func() {
		if b.t.Failed() && !failedBefore {
			b.t.Logf("the page shows:\n%s", b.eval("document.body.innerText"))
		}
	}()
	rig.Await(b.t, expression, func() bool { return b.eval(expression) == "true" })
}

// await waits until an element shows all of some texts.
func (b browser) await(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.awaitTrue(fmt.Sprintf("document.querySelector(%q)?.innerText.includes(%q)", selector, text))
	}
}

func (b browser) awaitCount(selector string, count int) {
	b.t.Helper()
	b.awaitTrue(fmt.Sprintf("document.querySelectorAll(%q).length === %d", selector, count))
}

func (b browser) click(selector string) {
	b.t.Helper()
	b.awaitTrue(fmt.Sprintf("document.querySelector(%q) !== null", selector))
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// inspect checks what must hold in every view, at the width of a desk and of a phone.
func (b browser) inspect(name string) {
	b.t.Helper()
	for _, width := range []int64{phoneWidth, deskWidth} {
		b.do(chromedp.EmulateViewport(width, 600))
		b.want("document.documentElement.scrollWidth <= document.documentElement.clientWidth", "true")
		b.shoot(fmt.Sprint(name, "-", width))
	}
	b.want(`document.querySelectorAll("main img, main b").length`, "0")
	b.want(`performance.getEntriesByType("resource").filter(r => new URL(r.name).origin !== location.origin).length`, "0")
	b.want(`(names => new Set(names).size === names.length)([...document.querySelectorAll("button")].map(b => b.ariaLabel ?? b.innerText))`, "true")
}

// watchConsole returns a function that fails the test if the page has logged anything.
func (b browser) watchConsole() (wantQuiet func()) {
	console := chromedp.Console(b.ctx)
	return func() {
		b.t.Helper()
		b.eval(`console.log("the end")`)
		for message, err := range console {
			if err != nil {
				b.t.Fatal(err)
			}
			if message.Text == "the end" {
				return
			}
			b.t.Errorf("the console says: %s", message)
		}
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
