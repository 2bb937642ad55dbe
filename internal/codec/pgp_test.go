package codec

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp/packet"
	openpgp "github.com/ProtonMail/go-crypto/openpgp/v2"
)

func newKeys(t *testing.T) (secret, public Keys) {
	t.Helper()
	e, err := openpgp.NewEntity("test", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	check(t, err)
	var data bytes.Buffer
	check(t, e.SerializePrivate(&data, nil))
	secret, err = SecretKeys(data.Bytes(), "")
	check(t, err)
	public, err = PublicKeys(data.Bytes())
	check(t, err)
	return secret, public
}

func sealed(t *testing.T, s Sealer, armored bool, text string) []byte {
	t.Helper()
	return written(t, text, func(w io.Writer) (io.WriteCloser, error) { return s.Seal(w, armored) })
}

func TestOpenRefuses(t *testing.T) {
	ours, ourPublic := newKeys(t)
	theirs, theirPublic := newKeys(t)
	opener := Opener{Secrets: ours, Signers: theirPublic}
	good, text := sealed(t, Sealer{ourPublic, theirs}, false, content), sealed(t, Sealer{ourPublic, theirs}, true, content)
	damaged := slices.Clone(good)
	damaged[len(damaged)-30] ^= 1
	for words, file := range map[string][]byte{
		"no signature":          sealed(t, Sealer{Recipients: ourPublic}, false, content),
		"not in pgpSignerFile":  sealed(t, Sealer{ourPublic, ours}, false, content),
		"not in pgpKeyFile":     sealed(t, Sealer{theirPublic, theirs}, false, content),
		"not valid":             bytes.Replace(sealed(t, Sealer{Signers: theirs}, false, content), []byte("Leeds"), []byte("Lyons"), 1),
		"no PGP message":        []byte(content),
		"damaged":               damaged,
		"more than one message": bytes.Repeat(text, 2),
		"PGP":                   bytes.Repeat(good, 2),
	} {
		wantFault(t, opener.Open(bytes.NewReader(file)), words)
	}
	wantEveryCutSeen(t, good, opener.Open)
}

func TestKeysAreSharedSafely(t *testing.T) {
	secret, public := newKeys(t)
	file := sealed(t, Sealer{public, secret}, true, content)
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			if got, err := io.ReadAll(Opener{Secrets: secret, Signers: public}.Open(bytes.NewReader(file))); err != nil || string(got) != content {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
	readers.Wait()
}

const passphrase = "open sesame"

// startGPG returns a function that runs the real gpg on a keyring of its own.
func startGPG(t *testing.T) func(input string, args ...string) []byte {
	if _, err := exec.LookPath("gpg"); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip("gpg is not installed")
	}
	home := t.TempDir()
	check(t, os.WriteFile(home+"/gpg-agent.conf", []byte("s2k-count 65536\n"), 0o600))
	t.Cleanup(func() { check(t, exec.Command("gpgconf", "--homedir", home, "--kill", "all").Run()) })
	return func(input string, args ...string) []byte {
		t.Helper()
		cmd := exec.Command("gpg", append([]string{"--homedir", home, "--batch", "--pinentry-mode", "loopback", "--passphrase", passphrase}, args...)...)
		var stderr bytes.Buffer
		cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("gpg %v: %v: %s", args, err, &stderr)
		}
		return out
	}
}

func TestWithGPG(t *testing.T) {
	gpg := startGPG(t)
	gpg("", "--quick-generate-key", "curve", "future-default")
	gpg("", "--quick-generate-key", "classic", "rsa2048", "sign,encr")
	long := strings.Repeat(content, 5000)

	if _, err := SecretKeys(gpg("", "--export-secret-keys", "curve"), "wrong"); !errors.Is(err, ErrPassphrase) {
		t.Errorf("a wrong passphrase gave %v", err)
	}
	if _, err := SecretKeys(gpg("", "--export", "curve"), ""); err == nil || !strings.Contains(err.Error(), "public key") {
		t.Errorf("a public key gave %v", err)
	}
	both, err := PublicKeys(append(gpg("", "--armor", "--export", "curve"), gpg("", "--armor", "--export", "classic")...))
	if err != nil || len(both.Fingerprints()) != 2 {
		t.Errorf("joined keys gave %v, %v", both.Fingerprints(), err)
	}
	symmetric := gpg(content, "--symmetric")
	wantFault(t, Opener{Passphrase: "wrong"}.Open(bytes.NewReader(symmetric)), "pgpPassphrase")
	wantFault(t, Opener{Signers: both}.Open(bytes.NewReader(gpg(content, "--clearsign"))), "clear-signed")
	if got, err := io.ReadAll(Opener{Passphrase: passphrase}.Open(bytes.NewReader(symmetric))); err != nil || string(got) != content {
		t.Errorf("a passphrase gave %q, %v", got, err)
	}

	for _, user := range []string{"curve", "classic"} {
		secret, err := SecretKeys(gpg("", "--armor", "--export-secret-keys", user), passphrase)
		check(t, err)
		public, err := PublicKeys(gpg("", "--export", user))
		check(t, err)
		for _, args := range []string{"--sign", "--sign --encrypt", "--sign --encrypt --armor", "--sign --encrypt --compress-algo bzip2",
			"--sign --encrypt --throw-keyids -u curve -u classic"} {
			file := gpg(long, append(strings.Fields(args), "-u", user, "-r", user)...)
			if got, err := io.ReadAll(Opener{Secrets: secret, Signers: public}.Open(bytes.NewReader(file))); err != nil || string(got) != long {
				t.Errorf("%s %s: got %d bytes, %v", user, args, len(got), err)
			}
		}
		for i, s := range []Sealer{{both, secret}, {Recipients: public}, {Signers: secret}} {
			check(t, s.Check())
			for _, armored := range []bool{false, true} {
				got := string(gpg(string(sealed(t, s, armored, long)), "--status-fd", "1", "--output", "-", "--decrypt"))
				if !strings.Contains(got, long[:50_000]) || strings.Contains(got, "GOODSIG") == s.Signers.Empty() ||
					strings.Contains(got, "DECRYPTION_OKAY") == s.Recipients.Empty() {
					t.Errorf("%s, sealer %d, armoured %t: gpg gave %.300q", user, i, armored, got)
				}
			}
		}
	}
}
