package codec

import (
	"errors"
	"fmt"
	"io"

	"github.com/ProtonMail/go-crypto/openpgp/armor"
	openpgp "github.com/ProtonMail/go-crypto/openpgp/v2"
)

// Sealer writes PGP messages: encrypted, signed or both.
type Sealer struct {
	// Recipients can each decrypt the message. If there are none, it is only signed.
	Recipients Keys
	// Signers are the secret keys that sign it, if any.
	Signers Keys
}

// Check tells whether the keys can be used now. An expired or revoked one cannot.
func (s Sealer) Check() error {
	w, err := s.Seal(io.Discard, false)
	if err != nil {
		return err
	}
	return w.Close()
}

// Seal returns a writer of one message into w, as text if armored. Closing it ends the message and leaves w open.
// It starts no goroutine, so it may be dropped without being closed.
func (s Sealer) Seal(w io.Writer, armored bool) (io.WriteCloser, error) {
	if !armored {
		return s.seal(w)
	}
	text, err := armor.Encode(w, openpgp.MessageType, nil)
	if err != nil {
		return nil, err
	}
	message, err := s.seal(text)
	if err != nil {
		return nil, err
	}
	return armoredMessage{message, text, w}, nil
}

func (s Sealer) seal(w io.Writer) (io.WriteCloser, error) {
	recipients, err := s.Recipients.entities()
	if err != nil {
		return nil, err
	}
	signers, err := s.Signers.entities()
	if err != nil {
		return nil, err
	}
	for _, e := range recipients {
		if _, ok := e.EncryptionKey(pgpConfig.Now(), pgpConfig); !ok {
			return nil, fmt.Errorf("PGP key %s of pgpRecipientFile is expired, revoked, too short or not for encryption", e.PrimaryKey.KeyIdString())
		}
	}
	for _, e := range signers {
		if _, ok := e.SigningKey(pgpConfig.Now(), pgpConfig); !ok {
			return nil, fmt.Errorf("PGP key %s of pgpKeyFile is expired, revoked, too short or not for signing", e.PrimaryKey.KeyIdString())
		}
	}
	switch {
	case len(recipients) > 0:
		return openpgp.Encrypt(unclosed{w}, recipients, nil, signers, nil, pgpConfig)
	case len(signers) > 0:
		return openpgp.Sign(unclosed{w}, signers, nil, pgpConfig)
	}
	return nil, errors.New("PGP needs pgpRecipientFile to encrypt or pgpKeyFile to sign")
}

type armoredMessage struct {
	io.WriteCloser
	armor io.Closer
	file  io.Writer
}

func (m armoredMessage) Close() error {
	if err := m.WriteCloser.Close(); err != nil {
		return err
	}
	if err := m.armor.Close(); err != nil {
		return err
	}
	_, err := io.WriteString(m.file, "\n")
	return err
}
