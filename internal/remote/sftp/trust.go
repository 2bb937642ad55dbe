package sftp

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/crypto/ssh"

	"github.com/sftpipe/sftpipe/internal/remote"
)

// HostKey is the key that a server offers.
type HostKey struct {
	Type        string   // such as ssh-ed25519
	Fingerprint string   // SHA256:…
	Trusted     bool     // whether it is trusted already
	Replaces    []string // if not, the fingerprints that are
	OfJumpHost  bool     // it is the jump host's, which must be trusted before the server can be reached

	key ssh.PublicKey
}

// HostKey fetches the server's key, without logging in there or recording it.
func (s *Server) HostKey(ctx context.Context) (HostKey, error) {
	trusted, err := s.trust.load(ctx)
	if err != nil {
		return HostKey{}, err
	}
	key, err := s.fetchHostKey(ctx, trusted)
	if _, untrusted := errors.AsType[*remote.HostKeyError](err); untrusted && s.jump != nil {
		offered, err := s.jump.HostKey(ctx)
		offered.OfJumpHost = true
		return offered, err
	}
	if err != nil {
		return HostKey{}, fmt.Errorf("connect to %s: %w", s.options.Addr, err)
	}
	refused := trusted.refusal(key)
	offered := HostKey{Type: plainKey(key).Type(), Fingerprint: ssh.FingerprintSHA256(plainKey(key)), Trusted: refused == nil, key: key}
	if refused != nil {
		offered.Replaces = refused.Trusted
	}
	return offered, nil
}

// Trust makes a key from [Server.HostKey] the trusted one, in the known_hosts file or the pins, whichever is in force.
// Where the hostKey option is, only the user can change it, and the error says so.
func (s *Server) Trust(ctx context.Context, offered HostKey) error {
	owner := s
	if offered.OfJumpHost {
		owner = s.jump
	}
	trusted, err := owner.trust.load(ctx)
	switch {
	case err != nil:
		return err
	case offered.key == nil:
		return errors.New("no host key to trust")
	case trusted.mode == StrictNo:
		return errors.New("strictHostKeyChecking is no, so no host key is checked or recorded")
	case trusted.refusal(offered.key) == nil:
		return nil
	case trusted.known.revokes(offered.key):
		return trusted.refusal(offered.key)
	case trusted.configured():
		return fmt.Errorf("the host key is set by the hostKey option: put %s there", offered.Fingerprint)
	}
	return trusted.record(ctx, offered.key)
}
