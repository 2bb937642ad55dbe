package config

import (
	"maps"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	workflowName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,63}$`)
	bucketName   = regexp.MustCompile(`^[\w-]{1,200}$`)
)

const howToStart = `there is no source and no sink. Put one in sftpipe.yaml, or in a file named with -c:

  sources:
    orders:
      url: sftp://partner.example/outbox/
      username: shop
      privateKeyFile: id_ed25519

or set SFTPIPE_SOURCES_ORDERS_URL and its kin. To see it work first, run: sftpipe demo`

// checkConfig fills in the defaults that depend on other options, and reports the options that cannot go together.
func (s scope) checkConfig(c *Config) {
	s.in("nats").checkNATS(&c.NATS, len(c.Sources)+len(c.Sinks) > 0)
	if !bucketName.MatchString(c.Checkpoint.Bucket) {
		s.fail("checkpoint.bucket", "a bucket's name is made of letters, digits, - and _")
	}
	if on, ok := booleans[strings.ToLower(c.HTTP.Listen)]; ok && !on {
		c.HTTP.Listen = "off"
	} else {
		s.checkAddress("http.listen", c.HTTP.Listen)
	}
	if len(c.Sources)+len(c.Sinks) == 0 && len(s.problems) == 0 {
		s.problems = append(s.problems, Problem{Reason: howToStart})
	}
	for _, name := range slices.Sorted(maps.Keys(c.Sources)) {
		source, w := c.Sources[name], s.in("sources").in(name)
		source.Name = name
		if w.checkName(name) {
			w.checkSource(source)
		}
		if source.Delete && c.NATS.Embedded && !c.NATS.EmbeddedExplicit {
			w.fail("delete", "with no nats.url, the only copy of a deleted file would be in %s on this machine; "+
				"set nats.url, or say nats.embedded: true if that is what you want", c.NATS.DataDir)
		}
	}
	s.checkSharedDirectories(c)
	for _, name := range slices.Sorted(maps.Keys(c.Sinks)) {
		sink, w := c.Sinks[name], s.in("sinks").in(name)
		sink.Name = name
		if w.checkName(name) {
			w.checkSink(sink)
		}
		if c.Sources[name] != nil {
			w.fail("", "a source has this name too, and each workflow needs its own")
		}
	}
}

// checkName reports whether the workflow was a map, so that its options are worth checking.
func (s scope) checkName(name string) bool {
	wasMap := s.sound("")
	if !workflowName.MatchString(name) {
		s.fail("", "a workflow's name is up to 64 of a-z, 0-9 and -, and does not start with -")
	}
	return wasMap
}

func (s scope) checkNATS(n *NATS, needed bool) {
	n.EmbeddedExplicit = n.Embedded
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
	if !n.AutoProvision {
		s.idle("without autoProvision", "replicas", "maxAge")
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
	s.refuse("is for reaching an external broker; set nats.url", "credsFile", "nkeyFile", "tlsCa", "tlsCert", "tlsKey", "domain")
}

// checkServers quotes nothing, since a URL may hold a password.
func (s scope) checkServers(urls string) {
	for _, server := range strings.FieldsFunc(urls, func(r rune) bool { return r == ',' }) {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		u, err := url.Parse(server)
		if err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) {
			s.fail("url", "write each server like nats://host:4222, or with tls://, ws:// or wss://, and give a password in nats.password")
		}
	}
}

func (s scope) checkAddress(key, address string) (host string, ok bool) {
	host, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		s.fail(key, "%.60q is not a host and port, such as 127.0.0.1:8000", address)
		return "", false
	}
	return host, true
}
