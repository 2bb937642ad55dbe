package codec

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/ProtonMail/go-crypto/openpgp/packet"
	openpgp "github.com/ProtonMail/go-crypto/openpgp/v2"
)

const armorStart = "-----BEGIN PGP "

// pgpConfig accepts the keys that partners really have, as gpg does: DSA and ElGamal ones, and those of Java libraries,
// which leave out or misstate what a key is for. Messages without integrity protection, and signatures over MD5 or
// SHA-1, stay refused.
var pgpConfig = &packet.Config{
	DefaultCipher:                          packet.CipherAES256,
	RejectPublicKeyAlgorithms:              map[packet.PublicKeyAlgorithm]bool{},
	InsecureAllowAllKeyFlagsWhenMissing:    true,
	InsecureAllowDecryptionWithSigningKeys: true,
}

// Keys is a set of PGP keys. Its zero value is empty. It is safe for concurrent use.
type Keys struct {
	// The keys are kept as packets and parsed for each message, because the library writes to a key while it checks it.
	packets func() []byte // a function, so that no formatting verb prints a secret
}

// PublicKeys reads keys as gpg exports them, armoured or not. No data gives no keys.
func PublicKeys(data []byte) (Keys, error) {
	return readKeys(data, func(e *openpgp.Entity, out *bytes.Buffer) error { return e.Serialize(out) })
}

// SecretKeys reads and unlocks secret keys as gpg exports them, armoured or not. No data gives no keys.
func SecretKeys(data []byte, passphrase string) (Keys, error) {
	return readKeys(data, func(e *openpgp.Entity, out *bytes.Buffer) error {
		if e.PrivateKey == nil {
			return errors.New("this is a public key; export the secret one with gpg --export-secret-keys")
		}
		if e.DecryptPrivateKeys([]byte(passphrase)) != nil {
			return ErrPassphrase
		}
		return e.SerializePrivateWithoutSigning(out, pgpConfig)
	})
}

// ErrPassphrase says that a secret key could not be unlocked.
var ErrPassphrase = errors.New("the key is locked, and pgpPassphrase is missing or wrong")

func readKeys(data []byte, keep func(*openpgp.Entity, *bytes.Buffer) error) (Keys, error) {
	if len(data) == 0 {
		return Keys{}, nil
	}
	entities, err := parseKeys(data)
	if err != nil || len(entities) == 0 {
		// The library's message may quote the data, which is a secret.
		return Keys{}, errors.New("no PGP key that can be read; export one with gpg --export or --export-secret-keys")
	}
	var packets bytes.Buffer
	for _, e := range entities {
		if err := keep(e, &packets); err != nil {
			return Keys{}, fmt.Errorf("key %s: %w", e.PrimaryKey.KeyIdString(), err)
		}
	}
	keys := Keys{packets.Bytes}
	_, err = keys.entities()
	return keys, err
}

// parseKeys reads every armoured block, since people join exported keys with cat.
func parseKeys(data []byte) (openpgp.EntityList, error) {
	blocks := bytes.Split(data, []byte(armorStart))[1:]
	if len(blocks) == 0 {
		return openpgp.ReadKeyRing(bytes.NewReader(data))
	}
	var all openpgp.EntityList
	for _, block := range blocks {
		entities, err := openpgp.ReadArmoredKeyRing(bytes.NewReader(append([]byte(armorStart), block...)))
		if err != nil {
			return nil, err
		}
		all = append(all, entities...)
	}
	return all, nil
}

// Empty tells whether there are no keys.
func (k Keys) Empty() bool { return k.packets == nil }

func (k Keys) entities() (openpgp.EntityList, error) {
	if k.Empty() {
		return nil, nil
	}
	return openpgp.ReadKeyRing(bytes.NewReader(k.packets()))
}

// Fingerprints identifies the keys without giving away a secret.
func (k Keys) Fingerprints() []string {
	entities, _ := k.entities() // they were parsed once before
	var prints []string
	for _, e := range entities {
		prints = append(prints, fmt.Sprintf("%X", e.PrimaryKey.Fingerprint))
	}
	return prints
}
