package config

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"path"
	"strconv"
	"strings"
)

// URL is a directory on an SFTP server.
type URL struct {
	Host string
	Port int
	// Dir is clean, and either absolute or relative to the login directory, which is ".".
	Dir string

	user     string
	password Secret
}

// UnmarshalText implements encoding.TextUnmarshaler. Its errors quote nothing, since a URL may hold a password.
func (u *URL) UnmarshalText(text []byte) error {
	const form = "write it like sftp://user@host:22/dir/"
	scheme, rest, _ := strings.Cut(string(text), "://")
	if !strings.EqualFold(scheme, "sftp") {
		return errors.New("it must start with sftp://; " + form)
	}
	if strings.Contains(rest, "?") {
		return errors.New("it cannot hold a query: give each option by itself, and write a ? in a name as %3F")
	}
	// The directory is cut off first, so that a space or # in it needs no escape.
	authority, dir, _ := strings.Cut(rest, "/")
	parsed, err := url.Parse("sftp://" + authority)
	if err != nil || parsed.Hostname() == "" || strings.Contains(authority, "#") || strings.HasSuffix(authority, ":") ||
		parsed.User == nil && strings.Contains(dir, "@") && parsed.Port() != "" && !strings.Contains(parsed.Hostname(), ".") && !isLoopback(parsed.Hostname()) {
		return errors.New("cannot read its host and port; " + form + ", give a password in the password option, and write an @ in a name as %40")
	}
	port, err := strconv.Atoi(cmp.Or(parsed.Port(), "22"))
	if err != nil || port < 1 || port > 65535 {
		return errors.New("its port is not from 1 to 65535")
	}
	if dir, err = url.PathUnescape(dir); err != nil || strings.Contains(dir, "\x00") {
		return errors.New("its directory has a bad escape: write a % in a name as %25")
	}
	if dir == "~" || strings.HasPrefix(dir, "~/") {
		dir = "." + dir[1:]
	}
	password, _ := parsed.User.Password()
	*u = URL{Host: parsed.Hostname(), Port: port, Dir: path.Clean(dir), user: parsed.User.Username(), password: NewSecret(password)}
	return nil
}

// Addr returns "host:port".
func (u URL) Addr() string { return net.JoinHostPort(u.Host, strconv.Itoa(u.Port)) }

// String returns the URL without its user and password.
func (u URL) String() string {
	if u.Host == "" {
		return ""
	}
	if u.Dir == "." {
		return "sftp://" + u.Addr() + "/"
	}
	return "sftp://" + u.Addr() + "/" + strings.TrimSuffix(u.Dir, "/") + "/"
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
