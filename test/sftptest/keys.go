package sftptest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"os"
	"testing"

	"golang.org/x/crypto/ssh"
)

// KeyType is a type of SSH key.
type KeyType string

// The types of key.
const (
	Ed25519 KeyType = "ed25519"
	ECDSA   KeyType = "ecdsa"
	RSA     KeyType = "rsa"
)

// WriteKey makes a private key and stores it at path: Ed25519 in OpenSSH's format, the others as traditional PEM,
// which are the forms that both real servers read.
func WriteKey(t testing.TB, path string, kind KeyType) ssh.Signer {
	t.Helper()
	var key crypto.Signer
	var block *pem.Block
	switch kind {
	case RSA:
		k, err := rsa.GenerateKey(rand.Reader, 2048)
		check(t, err)
		key = k
		block = &pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(k)}
	case ECDSA:
		k, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		check(t, err)
		der, err := x509.MarshalECPrivateKey(k)
		check(t, err)
		key = k
		block = &pem.Block{Type: "EC PRIVATE KEY", Bytes: der}
	default:
		_, k, err := ed25519.GenerateKey(nil)
		check(t, err)
		key = k
		block, err = ssh.MarshalPrivateKey(k, "")
		check(t, err)
	}
	check(t, os.WriteFile(path, pem.EncodeToMemory(block), 0o600))
	signer, err := ssh.NewSignerFromSigner(key)
	check(t, err)
	return signer
}
