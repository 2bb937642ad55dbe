package config

import (
	"strings"

	"github.com/sftpipe/sftpipe/internal/option"
)

// HTTP says where the status page is served, and who may see it.
type HTTP struct {
	// The address of the status page, `/api`, `/metrics`, `/healthz` and `/readyz`, or `off`.
	Listen string `key:"listen" default:"127.0.0.1:9474"`
	// The host names under which the page and `/api` may be asked for, such as a proxy's. IP addresses, `localhost` and
	// the host of `listen` always may.
	AllowedHosts []string `key:"allowedHosts"`
	// Guards the page and `/api` with basic authentication, under any user name. Beyond loopback they answer only with it.
	Password Secret `key:"password"`
	// A file that holds that password. It is read at each request.
	PasswordFile string `key:"passwordFile" local:"true"`
}

// Off reports whether there is to be no HTTP server.
func (h HTTP) Off() bool { return h.Listen == "off" }

// HasPassword reports whether the page is guarded.
func (h HTTP) HasPassword() bool { return !h.Password.IsZero() || h.PasswordFile != "" }

// CurrentPassword returns the page's password as it is now. It is empty only if none is configured.
func (h HTTP) CurrentPassword() (string, error) {
	if h.PasswordFile == "" {
		return h.Password.Reveal(), nil
	}
	const key = "http.passwordFile"
	content, err := option.ReadFile(key, h.PasswordFile)
	if err != nil {
		return "", err
	}
	password := strings.TrimRight(strings.TrimPrefix(string(content), "\ufeff"), "\r\n")
	if password == "" {
		return "", option.Errorf(key, "%s holds no password", h.PasswordFile)
	}
	return password, nil
}

func (s scope) checkHTTP(h *HTTP) {
	if on, ok := booleans[strings.ToLower(h.Listen)]; ok && !on {
		h.Listen = "off"
		return
	}
	s.checkAddress("listen", h.Listen)
	if s.given("password") {
		s.refuse("cannot go with password", "passwordFile")
	}
	// Only run needs the file, and fails without it. The other commands may be run by a user who cannot read it.
	if _, err := h.CurrentPassword(); err != nil {
		_, reason := optionOf(err)
		s.warn("passwordFile", "%v", reason)
	}
}
