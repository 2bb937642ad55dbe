package config

import (
	"cmp"
	"log/slog"
	"reflect"
	"strings"

	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/remote/local"
	"github.com/sftpipe/sftpipe/internal/remote/sftp"
)

// ServerDeps is what a connection needs besides its options. The zero value logs nothing and pins keys in memory.
type ServerDeps struct {
	Logger *slog.Logger
	Pins   sftp.Pins
	// RecordNothing accepts a host key that is met for the first time as it would be, and does not keep it.
	RecordNothing bool
}

// NewServer returns the transport that the url names. It does not connect, and reads no file.
func (c *Connection) NewServer(deps ServerDeps) (remote.Server, error) {
	if c.URL.IsLocal() {
		return new(local.Server), nil
	}
	server, err := sftp.New(c.sftpOptions(deps))
	if err != nil {
		return nil, err
	}
	return server, nil
}

func (c *Connection) sftpOptions(deps ServerDeps) sftp.Options {
	o := c.sshOptions(deps)
	o.SoTimeout = c.SoTimeout
	o.ServerAliveInterval = c.ServerAliveInterval
	o.ServerAliveCountMax = c.ServerAliveCountMax
	o.MaximumReconnectAttempts = c.MaximumReconnectAttempts
	o.ReconnectDelay = c.ReconnectDelay
	o.MaxRequests = c.MaxRequests
	if c.JumpHost != nil {
		o.JumpHost = new(c.JumpHost.sshOptions(deps))
		o.JumpHost.Proxy = cmp.Or(o.JumpHost.Proxy, o.Proxy)
	}
	return o
}

func (l *Login) sshOptions(deps ServerDeps) sftp.Options {
	return sftp.Options{
		Addr:                        l.URL.Addr(),
		Proxy:                       strings.TrimSpace(l.Proxy.Reveal()),
		Username:                    l.Username,
		Password:                    l.Password.Reveal(),
		PasswordFile:                l.PasswordFile,
		PrivateKey:                  []byte(l.PrivateKey.Reveal()),
		PrivateKeyFile:              l.PrivateKeyFile,
		PrivateKeyPassphrase:        l.PrivateKeyPassphrase.Reveal(),
		CertificateFile:             l.CertificateFile,
		KnownHostsFile:              l.KnownHostsFile,
		HostKeys:                    l.HostKey,
		StrictHostKeyChecking:       string(l.StrictHostKeyChecking),
		AutoCreateKnownHostsFile:    l.AutoCreateKnownHostsFile,
		Ciphers:                     l.Ciphers,
		KeyExchangeProtocols:        l.KeyExchangeProtocols,
		MACs:                        l.MACs,
		ServerHostKeys:              l.ServerHostKeys,
		PublicKeyAcceptedAlgorithms: l.PublicKeyAcceptedAlgorithms,
		ConnectTimeout:              l.ConnectTimeout,
		BannerLevel:                 l.ServerMessageLoggingLevel,
		Logger:                      deps.Logger,
		Pins:                        deps.Pins,
		RecordNothing:               deps.RecordNothing,
	}
}

func (s scope) checkConnection(c *Connection) {
	if c.URL.IsLocal() {
		for _, o := range optionsOf(reflect.TypeFor[Connection]()) {
			if o.key != "url" {
				s.idle("on a local folder", o.key)
			}
		}
		return
	}
	if !s.given("url") {
		s.fail("url", "is required, as in sftp://host:22/dir/ or file:///srv/dir/")
	} else if c.URL.scheme == schemeSSH {
		s.fail("url", "must start with sftp:// or file://; ssh:// is for jumpHost.url")
	}
	s.checkLogin(&c.Login)
	if c.JumpHost != nil && s.sound("jumpHost") {
		s.in("jumpHost").checkJumpHost(c.JumpHost)
	}
	if s.given("jumpHost.proxy") {
		s.refuse("cannot go with jumpHost.proxy, since only the jump host is reached through a proxy", "proxy")
	}
}

func (s scope) checkJumpHost(l *Login) {
	if !s.given("url") || l.URL.scheme != schemeSSH || l.URL.Dir != "." {
		s.fail("url", "write it like ssh://user@host:22")
	}
	s.checkLogin(l)
}

func (s scope) checkLogin(l *Login) {
	if l.Username == "" {
		l.Username = l.URL.user
	} else if l.URL.user != "" && l.URL.user != l.Username {
		s.fail("username", "differs from the user in url")
	}
	if !l.URL.password.IsZero() {
		s.refuse("url holds a password too", "password", "passwordFile")
		l.Password = l.URL.password
	}
	if s.given("password") {
		s.refuse("cannot go with password", "passwordFile")
	}
	if s.given("privateKey") {
		s.refuse("cannot go with privateKey", "privateKeyFile")
	} else if !s.given("privateKeyFile") {
		s.idle("without a private key", "privateKeyPassphrase")
		s.refuse("needs privateKeyFile or privateKey, the key that it certifies", "certificateFile")
	}

	warnings, mistakes := l.sshOptions(ServerDeps{}).Validate()
	for _, mistake := range each(mistakes) {
		key, reason := optionOf(mistake)
		// The user may well be in a URL that could not be read.
		if key != "username" || s.sound("url") || !s.given("url") {
			s.fail(key, "%v", reason)
		}
	}
	for _, warning := range warnings {
		key, reason, _ := strings.Cut(warning, ": ")
		s.warn(key, "%s", reason)
	}
}
