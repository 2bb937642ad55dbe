package sftp

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/terminal"
)

// signer reads the private key, if there is one, and confines it to the accepted algorithms.
func (o Options) signer(accepted []string, f *findings) ssh.Signer {
	if len(o.PrivateKey) == 0 {
		return nil
	}
	// A variable in Docker's env file cannot span lines, and no key has a backslash of its own.
	text := bytes.ReplaceAll(o.PrivateKey, []byte(`\n`), []byte("\n"))
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF")))
	signer, err := ssh.ParsePrivateKey(text)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		if o.PrivateKeyPassphrase == "" {
			f.fail("privateKeyPassphrase", "is required, as the private key is encrypted")
			return nil
		}
		signer, err = ssh.ParsePrivateKeyWithPassphrase(text, []byte(o.PrivateKeyPassphrase))
	}
	if err != nil {
		_, _, _, _, notPublic := ssh.ParseAuthorizedKey(text)
		switch {
		case errors.Is(err, x509.IncorrectPasswordError):
			f.fail("privateKeyPassphrase", "does not open the private key")
		case bytes.HasPrefix(text, []byte("PuTTY-User-Key-File")):
			f.fail("privateKey", "is in PuTTY's format; convert it with: puttygen key.ppk -O private-openssh -o key")
		case bytes.HasPrefix(text, []byte("-----BEGIN ENCRYPTED PRIVATE KEY")):
			f.fail("privateKey", "is encrypted PKCS #8; convert it with: ssh-keygen -p -f key")
		case notPublic == nil:
			f.fail("privateKey", "is a public key; give the private one, usually the file without .pub")
		default:
			f.fail("privateKey", "is not a PEM or OpenSSH private key with its line breaks: %s", terminal.Line(err.Error()))
		}
		return nil
	}
	kind := signer.PublicKey().Type()
	usable := slices.DeleteFunc(slices.Clone(accepted), func(name string) bool { return keyType(name) != kind })
	if flexible, ok := signer.(ssh.AlgorithmSigner); ok {
		if signer, err = ssh.NewSignerWithAlgorithms(flexible, usable); err == nil {
			return signer
		}
	}
	if len(accepted) > 0 { // an empty list has been reported already
		f.fail("publicKeyAcceptedAlgorithms", "has no algorithm for the private key, which is %s", kind)
	}
	return nil
}

// login follows one attempt to log in, to tell a refusal from a broken link. The handshake's goroutine owns it.
type login struct {
	user    string
	allowed []string // the methods that the server last asked for
	offered bool     // a credential has been presented
}

func (l *login) configure(config *ssh.ClientConfig, signer ssh.Signer, password string) {
	config.User = l.user
	config.AuthCallback = func(c *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
		l.allowed = c.AllowedMethods
		return nil, nil
	}
	if signer != nil {
		config.Auth = append(config.Auth, ssh.PublicKeysCallback(func() ([]ssh.Signer, error) {
			l.offered = true
			return []ssh.Signer{signer}, nil
		}))
	}
	if password == "" {
		return
	}
	var asked []string
	config.Auth = append(config.Auth,
		ssh.PasswordCallback(func() (string, error) {
			l.offered = true
			return password, nil
		}),
		ssh.KeyboardInteractive(func(_, _ string, prompts []string, _ []bool) ([]string, error) {
			l.offered = true
			for _, prompt := range prompts {
				// Giving a wrong password again would use up the account's attempts.
				if slices.Contains(asked, prompt) {
					return nil, errors.New("the server asked for the password again")
				}
			}
			asked = append(asked, prompts...)
			return slices.Repeat([]string{password}, len(prompts)), nil
		}))
}

// refusal returns an remote.ErrLogin if that is why the handshake failed, and otherwise nil.
func (l *login) refusal(err error) error {
	if _, broken := errors.AsType[net.Error](err); broken || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	// The library has no types for these. Reason 12 is "too many connections".
	text := strings.TrimPrefix(err.Error(), "ssh: handshake failed: ")
	if strings.Contains(text, "disconnect, reason 12:") || !l.offered && !strings.Contains(text, "unable to authenticate") {
		return nil
	}
	remedy := "check username, password and privateKeyFile"
	if strings.Contains(text, "no common public key signature algorithm") {
		remedy = "for an old server, name ssh-rsa in publicKeyAcceptedAlgorithms"
	}
	return fmt.Errorf("%w for user %q: %s; the server takes %s; %s",
		remote.ErrLogin, l.user, terminal.Line(text), terminal.Line(strings.Join(l.allowed, ", ")), remedy)
}
