package config

import (
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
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
	s.in("http").checkHTTP(&c.HTTP)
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
	s.checkSourceAges(c)
	for _, name := range slices.Sorted(maps.Keys(c.Sinks)) {
		sink, w := c.Sinks[name], s.in("sinks").in(name)
		sink.Name = name
		if w.checkName(name) {
			w.checkSink(sink)
			w.checkLoops(c, sink)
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

func (s scope) checkAddress(key, address string) (host string, ok bool) {
	host, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		s.fail(key, "%.60q is not a host and port, such as 127.0.0.1:8000", address)
		return "", false
	}
	return host, true
}
