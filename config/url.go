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

const (
	schemeSFTP = "sftp"
	schemeFile = "file"
	schemeSSH  = "ssh" // for a jump host
)

// URL is a directory on an SFTP server or on this machine, or a jump host.
type URL struct {
	Host string // empty for a local folder
	Port int
	// Dir is clean, and either absolute or relative to the login directory, which is ".".
	Dir string

	scheme   string
	user     string
	password Secret
}

// UnmarshalText implements encoding.TextUnmarshaler. Its errors quote nothing, since a URL may hold a password.
func (u *URL) UnmarshalText(text []byte) error {
	scheme, rest, _ := strings.Cut(string(text), "://")
	parsed := URL{scheme: strings.ToLower(scheme)}
	if parsed.scheme != schemeSFTP && parsed.scheme != schemeFile && parsed.scheme != schemeSSH {
		return errors.New("it must start with sftp:// or file://; write it like sftp://user@host:22/dir/, or a jump host like ssh://user@host")
	}
	if strings.Contains(rest, "?") {
		return errors.New("it cannot hold a query: give each option by itself, and write a ? in a name as %3F")
	}
	// The directory is cut off first, so that a space or # in it needs no escape.
	authority, dir, hasDir := strings.Cut(rest, "/")
	if parsed.IsLocal() {
		if !hasDir || authority != "" && !strings.EqualFold(authority, "localhost") {
			return errors.New("a local folder takes three slashes and an absolute path, as in file:///srv/in/")
		}
		dir = "/" + dir
	} else if err := parsed.readAuthority(authority, dir); err != nil {
		return err
	}
	dir, err := url.PathUnescape(dir)
	if err != nil || strings.Contains(dir, "\x00") {
		return errors.New("its directory has a bad escape: write a % in a name as %25")
	}
	if dir == "~" || strings.HasPrefix(dir, "~/") {
		dir = "." + dir[1:]
	}
	parsed.Dir = path.Clean(dir)
	*u = parsed
	return nil
}

// readAuthority reads the user, password, host and port.
func (u *URL) readAuthority(authority, dir string) error {
	parsed, err := url.Parse("sftp://" + authority)
	if err != nil || parsed.Hostname() == "" || strings.Contains(authority, "#") || strings.HasSuffix(authority, ":") || splitsPassword(parsed, dir) {
		return errors.New("cannot read its host and port; write it like sftp://user@host:22/dir/, " +
			"give a password in the password option, and write an @ in a name as %40")
	}
	u.Port, err = strconv.Atoi(cmp.Or(parsed.Port(), "22"))
	if err != nil || u.Port < 1 || u.Port > 65535 {
		return errors.New("its port is not from 1 to 65535")
	}
	password, _ := parsed.User.Password()
	u.Host = parsed.Hostname()
	u.user = parsed.User.Username()
	u.password = NewSecret(password)
	return nil
}

// splitsPassword reports whether what looks like a host and port is a user and the start of a password with a slash,
// as in sftp://user:12/34@host/.
func splitsPassword(authority *url.URL, dir string) bool {
	host := authority.Hostname()
	return authority.User == nil && strings.Contains(dir, "@") && authority.Port() != "" && !strings.Contains(host, ".") && !isLoopback(host)
}

// IsLocal reports whether the URL names a folder on this machine.
func (u URL) IsLocal() bool { return u.scheme == schemeFile }

// Addr returns "host:port", or "" for a local folder.
func (u URL) Addr() string {
	if u.IsLocal() {
		return ""
	}
	return net.JoinHostPort(u.Host, strconv.Itoa(u.Port))
}

// String returns the URL without its user and password.
func (u URL) String() string {
	switch {
	case u.IsLocal():
		return "file://" + strings.TrimSuffix(u.Dir, "/") + "/"
	case u.Host == "":
		return ""
	case u.Dir == ".":
		return u.scheme + "://" + u.Addr() + "/"
	}
	return u.scheme + "://" + u.Addr() + "/" + strings.TrimSuffix(u.Dir, "/") + "/"
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
