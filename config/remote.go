package config

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/internal/option"
	"github.com/sftpipe/sftpipe/internal/remote/sftp"
)

// Remote returns the options for dialling, with the key and password files read. The caller adds Pins and Logger.
func (c *Connection) Remote() (sftp.Options, error) {
	o := sftp.Options{
		Addr: c.URL.Addr(), Username: c.Username, Password: c.Password.Reveal(), PrivateKeyPassphrase: c.PrivateKeyPassphrase.Reveal(),
		KnownHostsFile: c.KnownHostsFile, HostKeys: c.HostKey,
		StrictHostKeyChecking: string(c.StrictHostKeyChecking), AutoCreateKnownHostsFile: c.AutoCreateKnownHostsFile,
		Ciphers: c.Ciphers, KeyExchangeProtocols: c.KeyExchangeProtocols, MACs: c.MACs,
		ServerHostKeys: c.ServerHostKeys, PublicKeyAcceptedAlgorithms: c.PublicKeyAcceptedAlgorithms,
		ConnectTimeout: c.ConnectTimeout, SoTimeout: c.SoTimeout,
		ServerAliveInterval: c.ServerAliveInterval, ServerAliveCountMax: c.ServerAliveCountMax,
		MaximumReconnectAttempts: c.MaximumReconnectAttempts, ReconnectDelay: c.ReconnectDelay,
		MaxRequests: c.MaxRequests, BannerLevel: c.ServerMessageLoggingLevel,
	}
	key, keyErr := readFile("privateKeyFile", c.PrivateKeyFile)
	if o.PrivateKey = key; !c.PrivateKey.IsZero() {
		o.PrivateKey = []byte(c.PrivateKey.Reveal())
	}
	password, passwordErr := readFile("passwordFile", c.PasswordFile)
	if password != nil {
		o.Password = strings.TrimRight(strings.TrimPrefix(string(password), "\ufeff"), "\r\n")
	}
	return o, errors.Join(keyErr, passwordErr)
}

// readFile returns the key or password in the file that an option names, or nil if it names none.
func readFile(key, name string) ([]byte, error) {
	const limit = 16 << 20
	if name == "" {
		return nil, nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, &option.Error{Option: key, Err: err}
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	switch {
	case err != nil:
		return nil, &option.Error{Option: key, Err: err}
	case len(data) == 0:
		return nil, option.Errorf(key, "%s is empty", name)
	case len(data) > limit:
		return nil, option.Errorf(key, "%s is larger than %s, so it is no key or password", name, Size(limit))
	}
	return data, nil
}

func (s scope) checkConnection(c *Connection) {
	if !s.given("url") {
		s.fail("url", "is required, as in sftp://host:22/dir/")
	}
	if c.Username == "" {
		c.Username = c.URL.user
	} else if c.URL.user != "" && c.URL.user != c.Username {
		s.fail("username", "differs from the user in url")
	}
	if !c.URL.password.IsZero() {
		s.refuse("url holds a password too", "password", "passwordFile")
		c.Password = c.URL.password
	}
	if s.given("password") {
		s.refuse("cannot go with password", "passwordFile")
	}
	if s.given("privateKey") {
		s.refuse("cannot go with privateKey", "privateKeyFile")
	} else if !s.given("privateKeyFile") {
		s.idle("without a private key", "privateKeyPassphrase")
	}

	options, err := c.Remote()
	warnings, faults := options.Validate()
	for _, fault := range slices.Concat(each(err), each(faults)) {
		key, reason := optionOf(fault)
		if key == "privateKey" && !s.given(key) {
			key = "privateKeyFile"
		}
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
