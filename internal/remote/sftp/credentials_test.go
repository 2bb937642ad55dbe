package sftp

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sftpipe/sftpipe/internal/remote"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func TestFilesAreReadAtEachLogin(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	stranger := sftptest.Start(t, sftptest.Options{})
	for name, c := range map[string]struct{ wrong, right string }{
		"privateKeyFile": {string(stranger.Key()), string(s.Key())},
		"passwordFile":   {"wrong\n", byteOrderMark + s.Password + "\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "secret")
			o := Options{Addr: s.Addr, Username: s.User, PasswordFile: file}
			if name == "privateKeyFile" {
				o = Options{Addr: s.Addr, Username: s.User, PrivateKeyFile: file}
			}
			server := newServer(t, o)
			_, err := server.Connect(t.Context())
			wantError(t, err, nil, name, file)
			_, gaveUp := errors.AsType[*remote.DialError](err)
			wantEqual(t, "a DialError, and no missing remote file", gaveUp && !errors.Is(err, fs.ErrNotExist), true)

			check(t, os.WriteFile(file, []byte(c.wrong), 0o600))
			_, err = server.Connect(t.Context())
			wantError(t, err, remote.ErrLogin)
			check(t, os.WriteFile(file, []byte(c.right), 0o600)) // which ends the pause after a refusal
			_, err = server.Connect(t.Context())
			check(t, err)
		})
	}
}

func TestUnusableFilesAreNamed(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{})
	s.Put("empty", nil)
	s.Put("text", []byte("text"))
	for mention, set := range map[string]func(*Options){
		"privateKeyFile: is not a PEM":    func(o *Options) { o.PrivateKeyFile = s.Path("text") },
		"is empty":                        func(o *Options) { o.PasswordFile = s.Path("empty") },
		"certificateFile: is not an Open": func(o *Options) { o.CertificateFile = s.Path("text") },
		"autoCreateKnownHostsFile":        func(o *Options) { o.KnownHostsFile = s.Path("missing") },
	} {
		o := optionsFor(s)
		set(&o)
		wantError(t, tryLogin(t, o), nil, mention)
	}
	wantEqual(t, "dials", s.Accepted(), 0)
}

func TestCertificate(t *testing.T) {
	_, err := exec.LookPath("ssh-keygen")
	sftptest.Need(t, err == nil, "openssh-client")
	for _, kind := range []sftptest.KeyType{sftptest.Ed25519, sftptest.RSA} {
		t.Run(string(kind), func(t *testing.T) {
			dir := t.TempDir()
			writeKey := func(name string) string {
				path := filepath.Join(dir, name)
				check(t, os.WriteFile(path+".pub", ssh.MarshalAuthorizedKey(sftptest.WriteKey(t, path, kind).PublicKey()), 0o600))
				return path
			}
			authority, key := writeKey("authority"), writeKey("key")
			s := sftptest.Start(t, sftptest.Options{Kind: sftptest.OpenSSH, Config: "TrustedUserCAKeys " + authority + ".pub"})
			sign := func(validity string) {
				check(t, exec.Command("ssh-keygen", "-s", authority, "-I", "test", "-n", s.User, "-V", validity, key+".pub").Run())
			}
			o := Options{Addr: s.Addr, Username: s.User, PrivateKeyFile: key}
			wantError(t, tryLogin(t, o), remote.ErrLogin)
			o.CertificateFile = key + "-cert.pub"
			sign("-2h:-1h")
			wantError(t, tryLogin(t, o), remote.ErrLogin, "certificateFile expired at")
			sign("-1h:+1h")
			check(t, tryLogin(t, o))
			o.PrivateKeyFile = authority
			wantError(t, tryLogin(t, o), nil, "certificateFile: is for the key")
		})
	}
}

func TestExpiredPasswordIsNeverSentAsTheNewOne(t *testing.T) {
	type round struct {
		instruction string
		prompts     []string
	}
	for name, rounds := range map[string][]round{
		"PAM":         {{"You are required to change your password immediately (password expired).", []string{"Current password: "}}},
		"no warning":  {{"", []string{"Enter new UNIX password: "}}},
		"one form":    {{"", []string{"Old password: ", "New password: ", "Again: "}}},
		"German":      {{"", []string{"Geben Sie ein neues Passwort ein: "}}},
		"told before": {{"Your password has expired", nil}, {"", []string{"Choose one: "}}},
	} {
		t.Run(name, func(t *testing.T) {
			s := sftptest.Start(t, sftptest.Options{KeyboardInteractive: true, AfterPassword: func(ask ssh.KeyboardInteractiveChallenge) error {
				for _, r := range rounds {
					answers, err := ask("", r.instruction, r.prompts, make([]bool, len(r.prompts)))
					if err != nil {
						return err
					}
					if len(answers) > 0 {
						t.Errorf("%q was answered", r.prompts)
					}
				}
				return errors.New("refused")
			}})
			wantError(t, tryLogin(t, Options{Addr: s.Addr, Username: s.User, Password: s.Password}), remote.ErrLogin, "password has expired")
		})
	}
}

func TestWarningAndSecondPromptAreNoExpiry(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{KeyboardInteractive: true, AfterPassword: func(ask ssh.KeyboardInteractiveChallenge) error {
		answers, err := ask("", "Your password will expire in 3 days", []string{"LDAP password for new-york: "}, []bool{false})
		if slices.Contains(answers, "") {
			return errors.New("refused")
		}
		return err
	}})
	check(t, tryLogin(t, Options{Addr: s.Addr, Username: s.User, Password: s.Password}))
}

// This is what OpenSSH does on an expired password, which a test cannot give a real account.
func TestSessionThatEndsAtOnce(t *testing.T) {
	s := sftptest.Start(t, sftptest.Options{Kind: sftptest.OpenSSH, Config: "ForceCommand /bin/false"})
	wantError(t, tryLogin(t, optionsFor(s)), remote.ErrConnection, "password has expired")
}
