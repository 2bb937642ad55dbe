package notify

import (
	"encoding/json"
	"io"
	"mime"
	"net"
	"net/http"
	"net/http/httptest"
	netmail "net/mail"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/emersion/go-smtp"

	"github.com/sftpipe/sftpipe/internal/wire"
)

const hostile = "<!channel> `[a](http://a)` =?utf-8?q?x?= März\r\nBcc: other@example.com"

func failure(name string) wire.Notice {
	return wire.Notice{Kind: wire.FileFailed, Workflow: "orders", File: &wire.File{Path: wire.Path(name)}, Error: "cut off"}
}

func send(t *testing.T, url string, notices ...wire.Notice) error {
	t.Helper()
	hook, err := Parse(url)
	if err != nil {
		t.Fatal(err)
	}
	var m Message
	for _, n := range notices {
		m.Add(n)
	}
	return hook.Send(t.Context(), m)
}

func TestAWebhookGetsTheNoticeAndItsText(t *testing.T) {
	var got struct {
		Text, Kind string
		Count      int
		Notices    []wire.Notice
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if err := json.NewDecoder(r.Body).Decode(&got); err != nil {
			t.Error(err)
		}
	}))
	defer server.Close()
	if err := send(t, server.URL, failure(hostile)); err != nil {
		t.Fatal(err)
	}
	want := "orders: `&lt;!channel&gt; '[a](http://a)' =?utf-8?q?x?= März  Bcc: other@example.com` failed: `cut off`"
	if got.Text != want || got.Kind != "file.failed" {
		t.Errorf("got %+v, want the text %q", got, want)
	}

	if err := send(t, server.URL, slices.Repeat([]wire.Notice{failure("a")}, 500)...); err != nil {
		t.Fatal(err)
	}
	if got.Count != 500 || len(got.Notices) != maxListed || !strings.Contains(got.Text, "480 more") {
		t.Errorf("a burst gave %+v", got)
	}
}

func TestAnErrorDoesNotShowTheURL(t *testing.T) {
	server := httptest.NewServer(http.RedirectHandler("/elsewhere", http.StatusFound))
	url := server.URL + "/secret"
	redirected := send(t, url, failure("a"))
	server.Close()
	_, unparsed := Parse("http://a b/secret")
	for _, err := range []error{redirected, send(t, url, failure("a")), unparsed} {
		if err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v", err)
		}
	}
}

// mailbox is an SMTP session that keeps one mail.
type mailbox struct {
	recipients []string
	mail       chan string
}

func (*mailbox) Mail(string, *smtp.MailOptions) error { return nil }
func (*mailbox) Reset()                               {}
func (*mailbox) Logout() error                        { return nil }

func (m *mailbox) Rcpt(to string, _ *smtp.RcptOptions) error {
	m.recipients = append(m.recipients, to)
	return nil
}

func (m *mailbox) Data(r io.Reader) error {
	text, err := io.ReadAll(r)
	m.mail <- string(text)
	return err
}

func startMailServer(t *testing.T) (addr string, box *mailbox) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	box = &mailbox{mail: make(chan string, 1)}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return box, nil }))
	go func() { _ = server.Serve(listener) }() // it ends with Close
	t.Cleanup(func() { server.Close() })
	return listener.Addr().String(), box
}

func TestANameStaysTextInAMail(t *testing.T) {
	addr, box := startMailServer(t)
	if err := send(t, "smtp://"+addr+"/?to=ops+sftp@example.com,b@example.com&from=a@example.com", failure(hostile)); err != nil {
		t.Fatal(err)
	}
	letter, err := netmail.ReadMessage(strings.NewReader(<-box.mail))
	if err != nil {
		t.Fatal(err)
	}
	subject, err := new(mime.WordDecoder).DecodeHeader(letter.Header.Get("Subject"))
	if err != nil || !strings.HasSuffix(subject, "März  Bcc: other@example.com failed") || letter.Header.Get("Bcc") != "" {
		t.Errorf("got %v, %v", letter.Header, err)
	}
	if !slices.Equal(box.recipients, []string{"ops+sftp@example.com", "b@example.com"}) {
		t.Errorf("it went to %q", box.recipients)
	}
}

func TestAMailPasswordNeedsTLS(t *testing.T) {
	addr, _ := startMailServer(t)
	if err := send(t, "smtp://a%40example.com:secret@"+addr+"/?to=b@example.com", failure("a")); err == nil || !strings.Contains(err.Error(), "STARTTLS") {
		t.Errorf("got %v", err)
	}
}

func TestSelects(t *testing.T) {
	kinds := []wire.Kind{FileRejects}
	clean := wire.Notice{Kind: wire.FileCompleted, File: &wire.File{Records: 1}}
	rejects := wire.Notice{Kind: wire.FileWritten, File: &wire.File{Rejected: 1}}
	if Selects(kinds, clean) || !Selects(kinds, rejects) || Selects(kinds, failure("a")) {
		t.Error("file.rejects does not select just the files with rejects")
	}
}

func TestAnOutageIsReportedOnceAfterFiveMinutes(t *testing.T) {
	outages, start := Outages{}, time.Now()
	var reported []int
	for minute := range 20 {
		problems := []string{"login refused"}
		if minute == 4 || minute == 12 {
			problems = nil
		}
		if _, due := outages.Observe("orders", problems, start.Add(time.Duration(minute)*time.Minute)); due {
			reported = append(reported, minute)
		}
	}
	if !slices.Equal(reported, []int{10, 18}) {
		t.Errorf("reported at the minutes %v", reported)
	}
}
