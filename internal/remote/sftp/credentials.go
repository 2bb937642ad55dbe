package sftp

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sftpipe/sftpipe/internal/option"
	"github.com/sftpipe/sftpipe/internal/terminal"
)

const byteOrderMark = "\uFEFF"

// credentials are what one login presents. Their files are read for each login, so that they can be rotated.
type credentials struct {
	password    string
	privateKey  string
	certificate string
}

func (o Options) readCredentials() (credentials, error) {
	password, passwordErr := readSecret("passwordFile", o.PasswordFile, o.Password)
	privateKey, keyErr := readSecret("privateKeyFile", o.PrivateKeyFile, string(o.PrivateKey))
	certificate, certificateErr := readSecret("certificateFile", o.CertificateFile, "")
	if o.PasswordFile != "" {
		password = strings.TrimRight(password, "\r\n")
	}
	read := credentials{password: password, privateKey: privateKey, certificate: certificate}
	return read, errors.Join(passwordErr, keyErr, certificateErr)
}

// readSecret returns the content of the file that an option names, or fallback if it names none.
func readSecret(key, name, fallback string) (string, error) {
	if name == "" {
		return fallback, nil
	}
	data, err := option.ReadFile(key, name)
	return strings.TrimPrefix(string(data), byteOrderMark), err
}

// signers returns the certificate and the key to log in with, as far as there are any, in the order to offer them.
func (o Options) signers(c credentials, accepted []string) ([]ssh.Signer, error) {
	if c.privateKey == "" {
		return nil, nil
	}
	signer, err := o.parsePrivateKey(c.privateKey)
	if err != nil {
		return nil, err
	}
	signer, err = restrict(signer, accepted)
	if err != nil {
		return nil, err
	}
	if c.certificate == "" {
		return []ssh.Signer{signer}, nil
	}
	certified, err := certify(signer, c.certificate)
	if err != nil {
		return nil, &option.Error{Option: "certificateFile", Err: err}
	}
	return []ssh.Signer{certified, signer}, nil
}

func (o Options) parsePrivateKey(key string) (ssh.Signer, error) {
	// A variable in Docker's env file cannot span lines, and no key has a backslash of its own.
	key = strings.ReplaceAll(key, `\n`, "\n")
	text := []byte(strings.TrimSpace(strings.TrimPrefix(key, byteOrderMark)))
	signer, err := ssh.ParsePrivateKey(text)
	if _, encrypted := errors.AsType[*ssh.PassphraseMissingError](err); encrypted {
		if o.PrivateKeyPassphrase == "" {
			return nil, option.Errorf("privateKeyPassphrase", "is required, as the private key is encrypted")
		}
		signer, err = ssh.ParsePrivateKeyWithPassphrase(text, []byte(o.PrivateKeyPassphrase))
	}
	switch {
	case err == nil:
		return signer, nil
	case errors.Is(err, x509.IncorrectPasswordError):
		return nil, option.Errorf("privateKeyPassphrase", "does not open the private key")
	case o.PrivateKeyFile != "":
		return nil, option.Errorf("privateKeyFile", "%s", whyNoKey(text, err))
	}
	return nil, option.Errorf("privateKey", "%s", whyNoKey(text, err))
}

func whyNoKey(text []byte, parseErr error) string {
	if bytes.HasPrefix(text, []byte("PuTTY-User-Key-File")) {
		return "is in PuTTY's format; convert it with: puttygen key.ppk -O private-openssh -o key"
	}
	if bytes.HasPrefix(text, []byte("-----BEGIN ENCRYPTED PRIVATE KEY")) {
		return "is encrypted PKCS #8; convert it with: ssh-keygen -p -f key"
	}
	if _, _, _, _, err := ssh.ParseAuthorizedKey(text); err == nil {
		return "is a public key; give the private one, usually the file without .pub"
	}
	return "is not a PEM or OpenSSH private key with its line breaks: " + terminal.Line(parseErr.Error())
}

// restrict confines a signer to the accepted algorithms.
func restrict(signer ssh.Signer, accepted []string) (ssh.Signer, error) {
	kind := signer.PublicKey().Type()
	usable := slices.DeleteFunc(slices.Clone(accepted), func(name string) bool { return keyType(name) != kind })
	flexible, ok := signer.(ssh.AlgorithmSigner)
	if !ok || len(usable) == 0 {
		return nil, option.Errorf("publicKeyAcceptedAlgorithms", "has no algorithm for the private key, which is %s", kind)
	}
	return ssh.NewSignerWithAlgorithms(flexible, usable)
}

func certify(signer ssh.Signer, text string) (ssh.Signer, error) {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
	certificate, ok := key.(*ssh.Certificate)
	if err != nil || !ok || certificate.CertType != ssh.UserCert {
		return nil, errors.New("is not an OpenSSH user certificate, which is usually the file that ends in -cert.pub")
	}
	certified, err := ssh.NewCertSigner(certificate, signer)
	if err != nil {
		return nil, fmt.Errorf("is for the key %s, which is not the private key's", ssh.FingerprintSHA256(certificate.Key))
	}
	return certified, nil
}
