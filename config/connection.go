package config

import (
	"log/slog"
	"time"
)

// Login says how to reach an SSH server and log in to it. That is the SFTP server, or its jump host.
type Login struct {
	// `sftp://[user@]host[:port]/dir/`, where the directory is relative to the login directory and `//dir/` is absolute.
	// `file:///dir/` is a local folder, and takes no other connection option. A jump host is `ssh://[user@]host[:port]`.
	URL URL `key:"url" shown:"required"`
	// `socks5://host:port` or `http://host:port`, with `user:password@` if it needs a login. It resolves the server's name.
	Proxy Secret `key:"proxy"`
	// The user to log in as.
	Username string `key:"username" shown:"the user in url"`
	// The password, which also answers keyboard-interactive prompts.
	Password Secret `key:"password"`
	// A file that holds the password. Its final line end is dropped. This file and those below are read at each login.
	PasswordFile string `key:"passwordFile" local:"true"`
	// A file that holds an RSA, ECDSA or Ed25519 key, as PEM or in OpenSSH's format. A key and a password work together.
	PrivateKeyFile string `key:"privateKeyFile" local:"true"`
	// The text of such a key.
	PrivateKey Secret `key:"privateKey"`
	// The passphrase of the key.
	PrivateKeyPassphrase Secret `key:"privateKeyPassphrase"`
	// An OpenSSH user certificate for the key, such as `id_ed25519-cert.pub`.
	CertificateFile string `key:"certificateFile" local:"true"`
	// An OpenSSH known_hosts file. Its names may be hashed.
	KnownHostsFile string `key:"knownHostsFile" local:"true"`
	// The server's public keys, or their `SHA256:` fingerprints.
	HostKey []string `key:"hostKey"`
	// `yes` takes known keys only. `accept-new` pins the first key that it sees and refuses another. `no` checks nothing.
	StrictHostKeyChecking HostKeyChecking `key:"strictHostKeyChecking" oneof:"yes accept-new no" shown:"yes with knownHostsFile or hostKey, else accept-new"`
	// Creates `knownHostsFile` and records the first key in it.
	AutoCreateKnownHostsFile bool `key:"autoCreateKnownHostsFile" default:"false"`
	// The ciphers to offer. In these five lists a weak algorithm works when named, and one that is not implemented is
	// skipped with a warning.
	Ciphers []string `key:"ciphers" shown:"the secure ones"`
	// The key exchanges to offer.
	KeyExchangeProtocols []string `key:"keyExchangeProtocols" shown:"the secure ones"`
	// The message authentication codes to offer.
	MACs []string `key:"macs" shown:"the secure ones"`
	// The host key algorithms to accept.
	ServerHostKeys []string `key:"serverHostKeys" shown:"the secure ones"`
	// The signature algorithms to log in with.
	PublicKeyAcceptedAlgorithms []string `key:"publicKeyAcceptedAlgorithms" shown:"the secure ones"`
	// The time for dialling, handshake and login together.
	ConnectTimeout time.Duration `key:"connectTimeout" default:"10s" min:"1ms"`
	// The level at which the server's banner is logged.
	ServerMessageLoggingLevel slog.Level `key:"serverMessageLoggingLevel" default:"debug"`
}

// Connection says how a source or a sink reaches its files.
type Connection struct {
	Login
	// An SSH server through which the SFTP server is reached. It takes all the options of a login, and inherits only `proxy`.
	JumpHost *Login `key:"jumpHost"`
	// With no answer to a request for this long, the connection is dropped and dialled again; 0 waits for ever.
	SoTimeout time.Duration `key:"soTimeout" default:"60s"`
	// The time between keep-alives; 0 sends none.
	ServerAliveInterval time.Duration `key:"serverAliveInterval" default:"30s"`
	// The number of unanswered keep-alives that ends a connection.
	ServerAliveCountMax int `key:"serverAliveCountMax" default:"3"`
	// After this many failed attempts the workflow is unhealthy and backs off, and `--once` exits. A refused login backs
	// off for minutes at once, since servers lock accounts.
	MaximumReconnectAttempts int `key:"maximumReconnectAttempts" default:"3"`
	// The pause between those attempts.
	ReconnectDelay time.Duration `key:"reconnectDelay" default:"1s"`
	// The number of requests in flight. 1 also means one open file or directory at a time, for fragile servers.
	MaxRequests int `key:"maxRequests" default:"256" min:"1" max:"1024"`
	// Holds no connection between polls or files.
	Disconnect bool `key:"disconnect" default:"false"`
	// Accepted so that a Camel route's options can be pasted. It means nothing over SFTP.
	PassiveMode bool `key:"passiveMode"`
	// Accepted likewise: SFTP never changes a file's bytes. To relay whole files, see `fileType`.
	Binary bool `key:"binary"`
}

// HostKeyChecking says which host keys are trusted.
type HostKeyChecking string

// The values of strictHostKeyChecking.
const (
	HostKeyYes       HostKeyChecking = "yes"
	HostKeyAcceptNew HostKeyChecking = "accept-new"
	HostKeyNo        HostKeyChecking = "no"
)

// Dir returns the start directory: clean, and absolute or relative to the login directory, which is ".".
func (c *Connection) Dir() string { return c.URL.Dir }
