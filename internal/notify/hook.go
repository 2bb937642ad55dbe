package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// sendTimeout bounds one attempt to send a message.
const sendTimeout = 15 * time.Second

// Hook is a place to which messages are sent.
type Hook interface {
	// Send makes one attempt. The message must not be empty.
	Send(ctx context.Context, m Message) error
}

// Parse returns the hook of an http, https, smtp or smtps URL.
func Parse(address string) (Hook, error) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" {
		return nil, errors.New("is no URL; write it like https://host/path or smtp://host:587/?to=ops@example.com")
	}
	switch u.Scheme {
	case "http", "https":
		return webhook{address}, nil
	case "smtp", "smtps":
		return parseMail(u)
	}
	return nil, errors.New("must start with http://, https://, smtp:// or smtps://")
}

type webhook struct{ url string }

func (w webhook) Send(ctx context.Context, m Message) error {
	body, err := m.body()
	if err != nil {
		return err
	}
	// A redirect would turn the POST into a GET, which succeeds and tells nobody.
	client := http.Client{
		Timeout:       sendTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the hook answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}

func withoutURL(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	return err
}
