package config

import (
	"log/slog"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/internal/broker"
)

// NATS says which broker to use, and what may be created on it.
type NATS struct {
	// The servers, comma-separated. NATS 2.10 or later with JetStream; 2.14 or later is fastest.
	URL Secret `key:"url"`
	// The user to log in as.
	User string `key:"user"`
	// That user's password.
	Password Secret `key:"password"`
	// A token to log in with.
	Token Secret `key:"token"`
	// A credentials file, which holds a JWT and its seed.
	CredsFile string `key:"credsFile" local:"true"`
	// A file that holds an NKey seed.
	NKeyFile string `key:"nkeyFile" local:"true"`
	// A PEM file of the authorities to trust.
	TLSCA string `key:"tlsCa" local:"true"`
	// A PEM file with the client's certificate.
	TLSCert string `key:"tlsCert" local:"true"`
	// A PEM file with that certificate's key.
	TLSKey string `key:"tlsKey" local:"true"`
	// Starts TLS before the server's greeting, for a server with `handshake_first` or a proxy that ends TLS.
	TLSFirst bool `key:"tlsFirst"`
	// Begins the subjects of replies, for a user who may not subscribe to `_INBOX.>`.
	InboxPrefix string `key:"inboxPrefix" shown:"_INBOX"`
	// The JetStream domain.
	Domain string `key:"domain"`
	// The subject under which the JetStream API of another account is imported.
	APIPrefix string `key:"apiPrefix" shown:"$JS.API"`
	// Runs a broker inside the process, which takes messages of 32MiB. A source with `delete` needs this said explicitly.
	Embedded bool `key:"embedded" shown:"true if there is no url"`
	// Where the embedded broker keeps its data.
	DataDir string `key:"dataDir" local:"true" default:"./sftpipe-data"`
	// The embedded broker's address. Beyond loopback it needs `token`, or `user` and `password`.
	Listen string `key:"listen" default:"127.0.0.1:4222"`
	// Creates missing streams and the bucket, and keeps the limits of those that sftpipe created up to date.
	AutoProvision bool `key:"autoProvision" default:"true"`
	// On NATS 2.14 or later, turns `allow_batched` on in a stream that lacks it, once a start. Nothing else is changed.
	EnableFastIngest bool `key:"enableFastIngest" default:"true"`
	// The number of replicas of the streams and the bucket that sftpipe creates.
	Replicas int `key:"replicas" default:"1" min:"1" max:"5"`
	// How long the streams that sftpipe creates keep events.
	MaxAge time.Duration `key:"maxAge" shown:"for ever"`
	// The size of each stream that sftpipe creates. A full one makes its source wait; only old notices make room for new ones.
	MaxBytes Size `key:"maxBytes" shown:"no limit"`
	// How long notices are kept.
	HistoryAge time.Duration `key:"historyAge" shown:"400d" min:"1s"`
	// Allows `delete` although a stream is in memory or has `persist_mode: async`, so that a crash may lose a file's only copy.
	AllowVolatileStreams bool `key:"allowVolatileStreams"`

	// EmbeddedExplicit is true if the configuration itself says "embedded: true".
	EmbeddedExplicit bool
	// ReplicasExplicit is true if the configuration itself gives the number of replicas.
	ReplicasExplicit bool
}

// Broker returns the options of the connection.
func (n NATS) Broker(log *slog.Logger) broker.Options {
	options := broker.Options{
		URL:                  n.URL.Reveal(),
		User:                 n.User,
		Password:             n.Password.Reveal(),
		Token:                n.Token.Reveal(),
		CredsFile:            n.CredsFile,
		NKeyFile:             n.NKeyFile,
		TLSCA:                n.TLSCA,
		TLSCert:              n.TLSCert,
		TLSKey:               n.TLSKey,
		TLSFirst:             n.TLSFirst,
		InboxPrefix:          n.InboxPrefix,
		Domain:               n.Domain,
		APIPrefix:            n.APIPrefix,
		AutoProvision:        n.AutoProvision,
		EnableFastIngest:     n.EnableFastIngest,
		AllowVolatileStreams: n.AllowVolatileStreams,
		MaxBytes:             int64(n.MaxBytes),
		HistoryAge:           n.HistoryAge,
		Logger:               log,
	}
	// The default must not take replicas away that an operator has added.
	if n.ReplicasExplicit {
		options.Replicas = n.Replicas
	}
	return options
}

// Events returns what the source needs of its streams.
func (s *Source) Events() broker.Events {
	return broker.Events{
		Workflow:     s.Name,
		Subject:      s.Subject.SubjectPattern(s.Name),
		Stream:       s.Stream,
		WorkQueue:    s.FileType == FileTypeBinary,
		MaxAge:       s.MaxAge,
		DeletesFiles: s.Delete,
	}
}

func (s scope) checkNATS(n *NATS, needed bool) {
	n.EmbeddedExplicit = n.Embedded
	n.ReplicasExplicit = s.given("replicas")
	switch {
	case !s.given("embedded"):
		n.Embedded = !s.given("url")
	case n.Embedded && s.given("url"):
		s.fail("embedded", "cannot go with nats.url; the embedded broker's address is nats.listen")
	case needed && !n.Embedded && !s.given("url") && s.sound("embedded"):
		s.fail("url", "is required, since nats.embedded is false")
	}
	if n.Embedded {
		s.checkEmbedded(n)
	} else {
		s.checkServers(n.URL.Reveal())
		s.idle("without the embedded broker", "dataDir", "listen")
	}
	s.checkBrokerLogin(n)
	s.checkPrefix("inboxPrefix", n.InboxPrefix)
	s.checkPrefix("apiPrefix", strings.TrimSuffix(n.APIPrefix, "."))
	if n.APIPrefix != "" && n.Domain != "" {
		s.fail("apiPrefix", "cannot go with nats.domain; keep one")
	}
	s.checkMaxAge(n.MaxAge)
	if !n.AutoProvision {
		s.idle("without autoProvision", "replicas", "maxAge", "maxBytes", "historyAge")
	}
}

func (s scope) checkBrokerLogin(n *NATS) {
	if s.given("password") && !s.given("user") {
		s.fail("password", "needs nats.user")
	}
	logins := slices.DeleteFunc([]string{"user", "token", "credsFile", "nkeyFile"}, func(key string) bool { return !s.given(key) })
	// A JWT may travel with a user or a token, which is how an auth callout is reached.
	if s.given("user") && s.given("token") || s.given("credsFile") && s.given("nkeyFile") {
		s.fail(logins[1], "is a second way to log in; keep one of %s", strings.Join(logins, " and "))
	}
	if s.given("tlsCert") != s.given("tlsKey") {
		s.refuse("tlsCert and tlsKey go together", "tlsCert", "tlsKey")
	}
	for _, f := range [][2]string{{"credsFile", n.CredsFile}, {"nkeyFile", n.NKeyFile}, {"tlsCa", n.TLSCA}, {"tlsCert", n.TLSCert}, {"tlsKey", n.TLSKey}} {
		if _, err := os.Stat(f[1]); f[1] != "" && err != nil {
			if strings.HasPrefix(f[1], "SU") && len(f[1]) == 58 {
				s.fail(f[0], "takes the name of a file, not the seed itself")
			}
			s.fail(f[0], "%v", err)
		}
	}
}

func (s scope) checkPrefix(key, prefix string) {
	if prefix != "" && (strings.ContainsAny(prefix, "*> \t\r\n") || slices.Contains(strings.Split(prefix, "."), "")) {
		s.fail(key, "must be a subject without wildcards, spaces or empty tokens")
	}
}

func (s scope) checkMaxAge(age time.Duration) {
	const shortest = 100 * time.Millisecond // that the server takes
	if age > 0 && age < shortest {
		s.fail("maxAge", "must be at least %s, or 0 for ever", shortest)
	}
}

// checkSourceAges gives nats.maxAge to the sources that have none of their own, and refuses two ages for one stream.
func (s scope) checkSourceAges(c *Config) {
	var earlier []*Source
	for _, name := range slices.Sorted(maps.Keys(c.Sources)) {
		source, w := c.Sources[name], s.in("sources").in(name)
		w.checkMaxAge(source.MaxAge)
		if !w.given("maxAge") {
			source.MaxAge = c.NATS.MaxAge
		}
		if !c.NATS.AutoProvision {
			w.idle("without nats.autoProvision", "maxAge")
		}
		for _, other := range earlier {
			if other.MaxAge != source.MaxAge && broker.Overlaps(other.Events().Subject, source.Events().Subject) {
				w.fail("maxAge", "differs from that of the source %s, whose events go to the same stream", other.Name)
			}
		}
		earlier = append(earlier, source)
	}
}

func (s scope) checkEmbedded(n *NATS) {
	if host, ok := s.checkAddress("listen", n.Listen); ok && !isLoopback(host) && n.Token.IsZero() && n.Password.IsZero() {
		s.fail("listen", "would open the embedded broker to the network; set nats.token, or nats.user and nats.password")
	}
	if s.given("user") && !s.given("password") {
		s.fail("user", "needs nats.password")
	}
	if n.Replicas > 1 {
		s.fail("replicas", "needs a cluster, and the embedded broker is one server; set nats.url")
	}
	s.refuse("is for reaching an external broker; set nats.url",
		"credsFile", "nkeyFile", "tlsCa", "tlsCert", "tlsKey", "tlsFirst", "domain", "apiPrefix")
}

// checkServers quotes nothing, since a URL may hold a password.
func (s scope) checkServers(urls string) {
	for _, server := range strings.FieldsFunc(urls, func(r rune) bool { return r == ',' }) {
		server = strings.TrimSpace(server)
		if !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		u, err := url.Parse(server)
		if err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) {
			s.fail("url", "write each server like nats://host:4222, or with tls://, ws:// or wss://, and give a password in nats.password")
		}
	}
}
