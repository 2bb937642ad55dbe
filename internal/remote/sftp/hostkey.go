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
	pinName       string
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
		addr:          o.Addr,
		pinName:       o.route(),
		mode:          o.StrictHostKeyChecking,
		file:          knownHostsFile(o.KnownHostsFile),
		autoCreate:    o.AutoCreateKnownHostsFile,
		recordNothing: o.RecordNothing,
		pins:          o.Pins,
		log:           o.Logger,
	}
	if t.pins == nil {
		t.pins = new(memoryPin)
	}
	for i, text := range o.HostKeys {
		if !t.addKey(strings.TrimSpace(text)) {
			f.fail("hostKey", "item %d is neither a public key (ssh-ed25519 AAAA…) nor a SHA256: fingerprint", i+1)
		}
	}
	switch t.mode {
	case "":
		t.mode = StrictAcceptNew
		if t.file != "" || len(o.HostKeys) > 0 {
			t.mode = StrictYes
		}
	case StrictYes, StrictAcceptNew:
	case StrictNo:
		f.warn("strictHostKeyChecking", "no host key is checked, so anyone on the way can pose as the server")
		return t
	default:
		f.fail("strictHostKeyChecking", "%q is not yes, accept-new or no", t.mode)
	}
	if t.file == "" && t.autoCreate {
		f.fail("autoCreateKnownHostsFile", "needs knownHostsFile")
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

// trustedKeys is what is trusted at one moment. It is read afresh for each dial, so that a key trusted from another
// process takes effect without a restart.
type trustedKeys struct {
	*trust
	known  knownHost
	listed []ssh.PublicKey // all trusted keys, wherever they came from
}

func (t *trust) load(ctx context.Context) (*trustedKeys, error) {
	trusted := &trustedKeys{trust: t}
	if t.mode == StrictNo {
		return trusted, nil
	}
	known, err := t.readFile()
	if err != nil {
		return nil, unusable(fmt.Errorf("knownHostsFile: %w", err))
	}
	trusted.known = known
	trusted.listed = slices.Concat(t.keys, known.keys)
	if !trusted.usesPins() {
		return trusted, nil
	}
	pinned, err := t.pins.Pinned(ctx, t.pinName)
	if err == nil && pinned != nil {
		var key ssh.PublicKey
		key, err = ssh.ParsePublicKey(pinned)
		trusted.listed = append(trusted.listed, key)
	}
	if err != nil {
		return nil, fmt.Errorf("read the pinned host key: %w", err)
	}
	return trusted, nil
}

func (t *trust) readFile() (knownHost, error) {
	if t.file == "" {
		return knownHost{}, nil
	}
	known, err := t.file.lookUp(t.addr)
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return known, err
	case t.autoCreate:
		return knownHost{}, nil
	}
	return knownHost{}, fmt.Errorf("%s does not exist; set autoCreateKnownHostsFile to have it made", t.file)
}

// usesPins reports whether the options leave this server's key to the pins.
func (t *trustedKeys) usesPins() bool {
	if t.configured() || len(t.known.keys) > 0 || t.known.authority {
		return false
	}
	return t.file == "" || t.mode == StrictAcceptNew && !t.autoCreate
}

// algorithms puts those of the trusted keys first, or a server with several keys would show the wrong one. The others
// stay, so that a server that changed its type of key is refused with a fingerprint to look at.
func (t *trustedKeys) algorithms(allowed []string) []string {
	ordered := preferring(allowed, func(name string) bool {
		return slices.ContainsFunc(t.listed, func(key ssh.PublicKey) bool { return key.Type() == keyType(name) })
	})
	return preferring(ordered, func(name string) bool { return isCertificate(name) == t.known.authority })
}

// refusal returns nil if key is trusted already.
func (t *trustedKeys) refusal(key ssh.PublicKey) *remote.HostKeyError {
	if t.mode == StrictNo {
		return nil
	}
	refused := &remote.HostKeyError{Addr: t.addr, Offered: ssh.FingerprintSHA256(plainKey(key))}
	if t.known.revokes(key) {
		refused.Remedy = fmt.Sprintf("%s marks it as revoked", t.file)
		return refused
	}
	refused.Trusted = slices.Clone(t.fingerprints)
	for _, trusted := range t.listed {
		refused.Trusted = append(refused.Trusted, ssh.FingerprintSHA256(trusted))
	}
	if slices.Contains(refused.Trusted, refused.Offered) || t.known.accepts(key) {
		return nil
	}
	refused.Remedy = "if the server's operator confirms that fingerprint, "
	if t.configured() {
		refused.Remedy += "put it in hostKey"
	} else {
		refused.Remedy += "run `sftpipe trust WORKFLOW`"
	}
	return refused
}

// check accepts a trusted key, and records the first key of an unknown server where the options allow it.
func (t *trustedKeys) check(ctx context.Context, key ssh.PublicKey) error {
	refused := t.refusal(key)
	if refused == nil {
		return nil
	}
	unknown := len(refused.Trusted) == 0 && !t.known.authority && !t.known.revokes(key)
	if !unknown || t.mode != StrictAcceptNew && !t.autoCreate {
		return refused
	}
	t.listed = append(t.listed, plainKey(key))
	if t.recordNothing {
		t.log.Info("the host key is new, and the first run will trust it", "server", t.addr, "fingerprint", refused.Offered)
		return nil
	}
	if err := t.record(ctx, key); err != nil {
		return err
	}
	t.log.Info("trusting the first host key seen", "server", t.addr, "fingerprint", refused.Offered)
	return nil
}

func (t *trustedKeys) record(ctx context.Context, key ssh.PublicKey) error {
	var err error
	if t.usesPins() {
		err = t.pins.Pin(ctx, t.pinName, plainKey(key).Marshal())
	} else {
		err = t.file.replace(t.addr, plainKey(key))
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
