package sftp

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"github.com/sftpipe/sftpipe/internal/remote"
)

// trust decides which host keys are good for one address.
type trust struct {
	addr          string
	mode          string
	keys          []ssh.PublicKey // from the hostKey option
	fingerprints  []string        // likewise, where the key's type is unknown
	file          knownHostsFile  // empty if none
	autoCreate    bool
	recordNothing bool
	pins          Pins
	log           *slog.Logger
}

func (o Options) trust(f *findings) *trust {
	t := &trust{
		addr: o.Addr, mode: o.StrictHostKeyChecking, file: knownHostsFile(o.KnownHostsFile),
		autoCreate: o.AutoCreateKnownHostsFile, recordNothing: o.RecordNothing, pins: o.Pins, log: o.Logger,
	}
	if t.pins == nil {
		t.pins = new(memoryPin)
	}
	for i, text := range o.HostKeys {
		if !t.addKey(strings.TrimSpace(text)) {
			f.fail("hostKey", "item %d is neither a public key (ssh-ed25519 AAAA…) nor a SHA256: fingerprint", i+1)
		}
	}
	given := t.file != "" || len(o.HostKeys) > 0
	switch t.mode {
	case "":
		if t.mode = StrictAcceptNew; given {
			t.mode = StrictYes
		}
	case StrictYes, StrictAcceptNew:
	case StrictNo:
		f.warn("strictHostKeyChecking", "no host key is checked, so anyone on the way can pose as the server")
		return t
	default:
		f.fail("strictHostKeyChecking", "%q is not yes, accept-new or no", t.mode)
	}
	if t.file == "" {
		if t.autoCreate {
			f.fail("autoCreateKnownHostsFile", "needs knownHostsFile")
		}
	} else if _, err := t.file.lookUp(t.addr); !errors.Is(err, fs.ErrNotExist) && err != nil {
		f.fail("knownHostsFile", "%w", err)
	} else if err != nil && !t.autoCreate {
		f.fail("knownHostsFile", "%w; set autoCreateKnownHostsFile to have it made", err)
	}
	return t
}

func (t *trust) addKey(text string) bool {
	if digest, ok := strings.CutPrefix(text, "SHA256:"); ok {
		digest = strings.TrimRight(digest, "=")
		sum, err := base64.RawStdEncoding.DecodeString(digest)
		t.fingerprints = append(t.fingerprints, "SHA256:"+digest)
		return err == nil && len(sum) == sha256.Size
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text)) // takes a line of ssh-keyscan too
	if err == nil {
		t.keys = append(t.keys, key)
	}
	return err == nil
}

func (t *trust) configured() bool { return len(t.keys)+len(t.fingerprints) > 0 }

// expectation is what is trusted at one moment. It is read afresh for each dial, so that a key trusted from another
// process takes effect without a restart.
type expectation struct {
	*trust
	known  knownHost
	listed []ssh.PublicKey // all trusted keys, wherever they came from
}

func (t *trust) expect(ctx context.Context) (*expectation, error) {
	e := &expectation{trust: t}
	if t.mode == StrictNo {
		return e, nil
	}
	if t.file != "" {
		var err error
		if e.known, err = t.file.lookUp(t.addr); err != nil && (!t.autoCreate || !errors.Is(err, fs.ErrNotExist)) {
			return nil, fmt.Errorf("read knownHostsFile: %w", err)
		}
	}
	e.listed = slices.Concat(t.keys, e.known.keys)
	if !e.usesPins() {
		return e, nil
	}
	pinned, err := t.pins.Pinned(ctx, t.addr)
	if err == nil && pinned != nil {
		var key ssh.PublicKey
		key, err = ssh.ParsePublicKey(pinned)
		e.listed = append(e.listed, key)
	}
	if err != nil {
		return nil, fmt.Errorf("read the pinned host key: %w", err)
	}
	return e, nil
}

// usesPins reports whether the options leave this server's key to the pins.
func (e *expectation) usesPins() bool {
	if e.configured() || len(e.known.keys) > 0 || e.known.authority {
		return false
	}
	return e.file == "" || e.mode == StrictAcceptNew && !e.autoCreate
}

// algorithms puts those of the trusted keys first, or a server with several keys would show the wrong one. The others
// stay, so that a server that changed its type of key is refused with a fingerprint to look at.
func (e *expectation) algorithms(allowed []string) []string {
	ordered := preferring(allowed, func(name string) bool {
		return slices.ContainsFunc(e.listed, func(key ssh.PublicKey) bool { return key.Type() == keyType(name) })
	})
	return preferring(ordered, func(name string) bool { return isCertificate(name) == e.known.authority })
}

// refusal returns nil if key is trusted as things stand.
func (e *expectation) refusal(key ssh.PublicKey) *remote.HostKeyError {
	if e.mode == StrictNo {
		return nil
	}
	refused := &remote.HostKeyError{Addr: e.addr, Offered: ssh.FingerprintSHA256(plainKey(key))}
	if e.known.revokes(key) {
		refused.Remedy = fmt.Sprintf("%s marks it as revoked", e.file)
		return refused
	}
	refused.Trusted = slices.Clone(e.fingerprints)
	for _, trusted := range e.listed {
		refused.Trusted = append(refused.Trusted, ssh.FingerprintSHA256(trusted))
	}
	if slices.Contains(refused.Trusted, refused.Offered) || e.known.accepts(key) {
		return nil
	}
	refused.Remedy = "if the server's operator confirms that fingerprint, "
	if e.configured() {
		refused.Remedy += "put it in hostKey"
	} else {
		refused.Remedy += "run `sftpipe trust WORKFLOW`"
	}
	return refused
}

// check accepts a trusted key, and records the first key of an unknown server where the options allow it.
func (e *expectation) check(ctx context.Context, key ssh.PublicKey) error {
	refused := e.refusal(key)
	if refused == nil {
		return nil
	}
	unknown := len(refused.Trusted) == 0 && !e.known.authority && !e.known.revokes(key)
	if !unknown || e.mode != StrictAcceptNew && !e.autoCreate {
		return refused
	}
	e.listed = append(e.listed, plainKey(key))
	if e.recordNothing {
		e.log.Info("the host key is new, and the first run will trust it", "server", e.addr, "fingerprint", refused.Offered)
		return nil
	}
	if err := e.record(ctx, key); err != nil {
		return err
	}
	e.log.Info("trusting the first host key seen", "server", e.addr, "fingerprint", refused.Offered)
	return nil
}

func (e *expectation) record(ctx context.Context, key ssh.PublicKey) error {
	var err error
	if e.usesPins() {
		err = e.pins.Pin(ctx, e.addr, plainKey(key).Marshal())
	} else {
		err = e.file.replace(e.addr, plainKey(key))
	}
	if err != nil {
		return fmt.Errorf("record the host key: %w", err)
	}
	return nil
}

// plainKey strips a certificate, which is renewed more often than the key in it.
func plainKey(key ssh.PublicKey) ssh.PublicKey {
	if cert, ok := key.(*ssh.Certificate); ok {
		return cert.Key
	}
	return key
}

// memoryPin holds the key of one server for the life of the process.
type memoryPin struct{ key atomic.Value }

func (m *memoryPin) Pinned(context.Context, string) ([]byte, error) {
	key, _ := m.key.Load().([]byte)
	return key, nil
}

func (m *memoryPin) Pin(_ context.Context, _ string, key []byte) error {
	m.key.Store(key)
	return nil
}

// HostKey is the key that a server offers.
type HostKey struct {
	Type        string   // such as ssh-ed25519
	Fingerprint string   // SHA256:…
	Trusted     bool     // whether it is trusted already
	Replaces    []string // if not, the fingerprints that are

	key ssh.PublicKey
}

// HostKey fetches the server's key. It neither logs in nor records anything.
func (s *Server) HostKey(ctx context.Context) (HostKey, error) {
	e, err := s.trust.expect(ctx)
	if err != nil {
		return HostKey{}, err
	}
	key, err := s.peek(ctx, e)
	if err != nil {
		return HostKey{}, fmt.Errorf("connect to %s: %w", s.options.Addr, err)
	}
	offered := HostKey{Type: plainKey(key).Type(), Fingerprint: ssh.FingerprintSHA256(plainKey(key)), Trusted: true, key: key}
	if refused := e.refusal(key); refused != nil {
		offered.Trusted, offered.Replaces = false, refused.Trusted
	}
	return offered, nil
}

// Trust makes a key from [Server.HostKey] the server's trusted one, in the known_hosts file or the pins, whichever is
// in force. Where the hostKey option is, only the user can change it, and the error says so.
func (s *Server) Trust(ctx context.Context, offered HostKey) error {
	e, err := s.trust.expect(ctx)
	switch {
	case err != nil:
		return err
	case offered.key == nil:
		return errors.New("no host key to trust")
	case e.mode == StrictNo:
		return errors.New("strictHostKeyChecking is no, so no host key is checked or recorded")
	case e.refusal(offered.key) == nil:
		return nil
	case e.known.revokes(offered.key):
		return e.refusal(offered.key)
	case e.configured():
		return fmt.Errorf("the host key is set by the hostKey option: put %s there", offered.Fingerprint)
	}
	return e.record(ctx, offered.key)
}
