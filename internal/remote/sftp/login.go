package sftp

import (
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/internal/terminal"
)

var (
	// newPasswordPrompt matches "New password", "Enter new UNIX password" and PAM's most common translations.
	newPasswordPrompt = regexp.MustCompile(`(?i)\bnew\s+(\S+\s+)?pass|neues\s|nouveau\s|nuev[ao]\s|nuova\s|nieuw\s|nova\s+senha`)
	expiryMessage     = regexp.MustCompile(`(?i)password (has |is )?expired|password change required|(required to|must) change your password`)

	errPasswordExpired = fmt.Errorf("%w: the password has expired; change it at the server, and then in password or passwordFile", remote.ErrLogin)
)

// login follows one attempt to log in, to tell a refusal from a broken link. The handshake's goroutine owns it.
type login struct {
	user     string
	password string
	signers  []ssh.Signer

	allowed  []string // the methods that the server last asked for
	offered  bool     // a credential has been presented
	answered []string // the prompts that were given the password
	expired  bool     // the server has said that the password must be changed
}

func (l *login) configure(config *ssh.ClientConfig) {
	config.User = l.user
	config.AuthCallback = func(c *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
		l.allowed = c.AllowedMethods
		return nil, nil
	}
	if len(l.signers) > 0 {
		config.Auth = append(config.Auth, ssh.PublicKeysCallback(l.offerKeys))
	}
	if l.password != "" {
		config.Auth = append(config.Auth, ssh.PasswordCallback(l.offerPassword), ssh.KeyboardInteractive(l.answer))
	}
}

func (l *login) offerKeys() ([]ssh.Signer, error) {
	l.offered = true
	return l.signers, nil
}

func (l *login) offerPassword() (string, error) {
	l.offered = true
	return l.password, nil
}

// answer gives the password at each keyboard-interactive prompt, unless that would set a new one or repeat a wrong one.
func (l *login) answer(name, instruction string, prompts []string, _ []bool) ([]string, error) {
	l.offered = true
	if slices.ContainsFunc(append([]string{name, instruction}, prompts...), expiryMessage.MatchString) {
		l.expired = true
	}
	for _, prompt := range prompts {
		if newPasswordPrompt.MatchString(prompt) {
			l.expired = true
			return nil, errPasswordExpired
		}
		// Giving a wrong password again would use up the account's attempts.
		if slices.Contains(l.answered, prompt) {
			return nil, errors.New("the server asked for the password again")
		}
	}
	// Once the server has taken the password and called it expired, any prompt belongs to changing it.
	if l.expired && len(l.answered) > 0 && len(prompts) > 0 {
		return nil, errPasswordExpired
	}
	l.answered = append(l.answered, prompts...)
	return slices.Repeat([]string{l.password}, len(prompts)), nil
}

// refusal returns a remote.ErrLogin if that is why the handshake failed, and otherwise nil.
func (l *login) refusal(err error) error {
	// The library has no types for the errors that are told by their text. Message 60 asks for a new password, and
	// reason 12 is "too many connections".
	text := strings.TrimPrefix(err.Error(), "ssh: handshake failed: ")
	if l.expired || l.offered && strings.Contains(text, "unexpected message type 60") || expiryMessage.MatchString(text) {
		return errPasswordExpired
	}
	_, broken := errors.AsType[net.Error](err)
	if broken || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || strings.Contains(text, "disconnect, reason 12:") {
		return nil
	}
	if !l.offered && !strings.Contains(text, "unable to authenticate") {
		return nil
	}
	methods := terminal.Line(strings.Join(l.allowed, ", "))
	return fmt.Errorf("%w for user %q: %s; the server takes %s; %s", remote.ErrLogin, l.user, terminal.Line(text), methods, l.remedy(text))
}

func (l *login) remedy(failure string) string {
	if l.password == "" && len(l.signers) == 0 {
		return "no password and no key is set: set password, passwordFile or privateKeyFile"
	}
	if strings.Contains(failure, "no common public key signature algorithm") {
		return "for an old server, name ssh-rsa in publicKeyAcceptedAlgorithms"
	}
	for _, signer := range l.signers {
		certificate, ok := signer.PublicKey().(*ssh.Certificate)
		if ok && certificate.ValidBefore < uint64(time.Now().Unix()) {
			expiry := time.Unix(int64(certificate.ValidBefore), 0).UTC()
			return "the certificate in certificateFile expired at " + expiry.Format(time.RFC3339)
		}
	}
	return "check username, password and privateKeyFile"
}
