package codec

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp/armor"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	openpgp "github.com/ProtonMail/go-crypto/openpgp/v2"
)

// Opener reads PGP messages, armoured or not.
type Opener struct {
	// Secrets are the keys to which a message may be encrypted.
	Secrets Keys
	// Passphrase decrypts a message that was encrypted with one.
	Passphrase string
	// Signers, if there are any, are the keys of which one must have signed the message.
	Signers Keys
}

// Open returns a reader of the message's content. Integrity and signature are known only at its end, so nothing that
// it gave may be used before it has returned io.EOF.
func (o Opener) Open(r io.Reader) io.Reader {
	return &message{opener: o, source: source{r: r}}
}

type message struct {
	opener  Opener
	source  source
	in      *bufio.Reader
	signers openpgp.EntityList
	details *openpgp.MessageDetails
	err     error
}

func pgpFault(format string, args ...any) *Error {
	return &Error{Codec: "PGP", Reason: fmt.Sprintf(format, args...)}
}

func (m *message) Read(p []byte) (int, error) {
	if m.details == nil && m.err == nil {
		if err := m.open(); err != nil {
			m.err = m.explain(err)
		}
	}
	if m.err != nil {
		return 0, m.err
	}
	n, err := m.details.UnverifiedBody.Read(p)
	if err == io.EOF {
		if err = m.verify(); err == nil && m.source.failed == nil {
			m.err = io.EOF
			return n, io.EOF
		}
		return n, m.fail(err)
	}
	if err != nil {
		return n, m.fail(err)
	}
	return n, nil
}

func (m *message) fail(err error) error {
	m.err = m.explain(err)
	return m.err
}

func (m *message) open() error {
	m.in = bufio.NewReaderSize(&m.source, readBuffer)
	packets, err := m.unarmor()
	if err != nil {
		return err
	}
	secrets, err := m.opener.Secrets.entities()
	if err != nil {
		return err
	}
	m.signers, err = m.opener.Signers.entities()
	if err != nil {
		return err
	}
	asked := false
	passphrase := func([]openpgp.Key, bool) ([]byte, error) {
		if asked || m.opener.Passphrase == "" {
			return nil, pgpFault("the file is encrypted with a passphrase, and pgpPassphrase is missing or wrong")
		}
		asked = true
		return []byte(m.opener.Passphrase), nil
	}
	m.details, err = openpgp.ReadMessage(packets, slices.Concat(m.signers, secrets), passphrase, pgpConfig)
	if err != nil && asked && !errors.As(err, new(*Error)) {
		return pgpFault("pgpPassphrase is wrong, or the file is damaged")
	}
	return err
}

func (m *message) unarmor() (io.Reader, error) {
	if mark, _ := m.in.Peek(3); string(mark) == "\ufeff" {
		_, _ = m.in.Discard(len(mark)) // it is in the buffer
	}
	head, err := m.in.Peek(4 << 10)
	if len(head) == 0 {
		return nil, err
	}
	if head[0]&0x80 != 0 { // every packet begins with this bit
		return m.in, nil
	}
	if !bytes.Contains(head, []byte(armorStart)) {
		return nil, pgpFault("the file is no PGP message; a name that ends in .pgp, .gpg or .asc, or pgpSignerFile, demands one")
	}
	block, err := armor.Decode(m.in)
	if bytes.Contains(head, []byte(armorStart+"SIGNED MESSAGE")) || err == nil && block.Type != openpgp.MessageType {
		return nil, pgpFault("the file is a key, a detached signature or clear-signed text; only what gpg --encrypt or --sign writes can be read")
	}
	if err != nil {
		return nil, err
	}
	return block.Body, nil
}

// verify runs at the end of the content, when the library has checked its integrity.
func (m *message) verify() error {
	for {
		line, err := m.in.ReadSlice('\n')
		if bytes.Contains(line, []byte(armorStart)) {
			return pgpFault("the file holds more than one message")
		}
		if err != nil && err != bufio.ErrBufferFull {
			break
		}
	}
	if len(m.signers) == 0 {
		return nil
	}
	if !m.details.IsSigned {
		return pgpFault("the file has no signature, and pgpSignerFile demands one")
	}
	var issuers []string
	var bad error
	for _, c := range m.details.SignatureCandidates {
		switch {
		case !slices.Contains(m.signers, c.SignedByEntity):
			issuers = append(issuers, fmt.Sprintf("%016X", c.IssuerKeyId))
		case c.SignatureError == nil && c.SignedBy != nil:
			return nil
		default:
			bad = pgpFault("the signature of key %016X is not valid: %v", c.IssuerKeyId, c.SignatureError)
		}
	}
	if bad != nil {
		return bad
	}
	return pgpFault("the signature is by key %s, which is not in pgpSignerFile", strings.Join(issuers, ", "))
}

func (m *message) explain(err error) error {
	switch {
	case m.source.failed != nil:
		return m.source.failed
	case errors.As(err, new(*Error)):
		return err
	case errors.Is(err, pgperrors.ErrKeyIncorrect):
		return pgpFault("cannot decrypt: the file is encrypted to a key that is not in pgpKeyFile")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return &Error{Codec: "PGP", Reason: "the file is cut off", CutOff: true}
	case errors.As(err, new(pgperrors.UnsupportedError)):
		return pgpFault("%v", err)
	}
	// The library hides why decrypted data did not parse, so a cut shows only in that the input ran out.
	if m.source.ended {
		return &Error{Codec: "PGP", Reason: "the file is cut off or damaged: " + err.Error(), CutOff: true}
	}
	return pgpFault("the file is damaged: %v", err)
}
