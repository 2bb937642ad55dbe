package sftp

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"
	"time"
)

// Packet types, open flags and attribute flags of SFTP version 3 (draft-ietf-secsh-filexfer-02).
const (
	fxpInit     = 1
	fxpVersion  = 2
	fxpOpen     = 3
	fxpClose    = 4
	fxpRead     = 5
	fxpWrite    = 6
	fxpLstat    = 7
	fxpFstat    = 8
	fxpSetstat  = 9
	fxpOpendir  = 11
	fxpReaddir  = 12
	fxpRemove   = 13
	fxpMkdir    = 14
	fxpRealpath = 16
	fxpStat     = 17
	fxpRename   = 18
	fxpStatus   = 101
	fxpHandle   = 102
	fxpData     = 103
	fxpName     = 104
	fxpAttrs    = 105
	fxpExtended = 200

	openRead     = 0x01
	openWrite    = 0x02
	openCreate   = 0x08
	openTruncate = 0x10

	attrSize     = 0x01
	attrOwner    = 0x02
	attrMode     = 0x04
	attrTimes    = 0x08
	attrExtended = 0x80000000

	modeType    = 0o170000
	modeDir     = 0o040000
	modeRegular = 0o100000
	modeLink    = 0o120000
)

const (
	// blockSize is the most data in a read or write that every server must take.
	blockSize = 32 << 10
	// maxPacket bounds what a server can make us allocate. OpenSSH's own limit is 256 KiB.
	maxPacket = 4 << 20
)

var errMalformed = errors.New("the server sent a malformed answer")

// block holds one packet with a full load of data.
type block [blockSize + 512]byte

var blocks = sync.Pool{New: func() any { return new(block) }}

// packet is a request being built. Its length and id are filled in when it is sent.
type packet []byte

func newPacket(kind byte) packet { return make(packet, 0, 96).begin(kind) }

func (p packet) begin(kind byte) packet { return append(p, 0, 0, 0, 0, kind, 0, 0, 0, 0) }
func (p packet) uint32(v uint32) packet { return binary.BigEndian.AppendUint32(p, v) }
func (p packet) offset(v int64) packet  { return binary.BigEndian.AppendUint64(p, uint64(v)) }
func (p packet) string(s string) packet { return append(p.uint32(uint32(len(s))), s...) }

func (p packet) seal(id uint32) packet {
	binary.BigEndian.PutUint32(p, uint32(len(p)-4))
	binary.BigEndian.PutUint32(p[5:], id)
	return p
}

// answer is a packet from the server.
type answer struct {
	kind  byte
	id    uint32 // in a version packet, the version
	body  []byte
	block *block // where body lies, if it is pooled
}

// readAnswer reads one packet, using head as scratch space. Only large ones get a pooled block, so that a small file
// costs little memory.
func readAnswer(r io.Reader, head *[9]byte) (answer, error) {
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return answer{}, err
	}
	length := binary.BigEndian.Uint32(head[:])
	if length < 5 || length > maxPacket {
		return answer{}, fmt.Errorf("the server sent %q, which is not SFTP; does its login script print something?", head[:])
	}
	a := answer{kind: head[4], id: binary.BigEndian.Uint32(head[5:])}
	if n := int(length) - 5; a.kind == fxpData && n > blockSize/2 && n <= len(block{}) {
		a.block = blocks.Get().(*block)
		a.body = a.block[:n]
	} else {
		a.body = make([]byte, n)
	}
	_, err := io.ReadFull(r, a.body)
	return a, err
}

// as returns the fields of an answer of the wanted kind, or the status that came instead.
func (a answer) as(kind byte) (fields, error) {
	f := fields{rest: a.body}
	if a.kind == fxpStatus {
		code := f.uint32()
		if f.short {
			return f, errMalformed
		}
		if code != statusOK {
			text := f.bytes() // old servers send none
			return f, &statusError{code: code, text: string(text[:min(len(text), 200)])}
		}
	}
	if a.kind != kind {
		return f, errMalformed
	}
	return f, nil
}

// fields takes a packet apart. Past its end it yields zeros, and err reports that.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) err() error {
	if f.short {
		return errMalformed
	}
	return nil
}

func (f *fields) take(n uint32) []byte {
	if uint64(n) > uint64(len(f.rest)) {
		f.rest, f.short = nil, true
		return nil
	}
	taken := f.rest[:n]
	f.rest = f.rest[n:]
	return taken
}

func (f *fields) uint32() uint32 {
	if b := f.take(4); b != nil {
		return binary.BigEndian.Uint32(b)
	}
	return 0
}

func (f *fields) bytes() []byte { return f.take(f.uint32()) }

// attributes describe a file. A server may leave out any of them.
type attributes struct {
	flags   uint32
	size    int64
	mode    uint32
	modTime time.Time
}

func (a attributes) has(flags uint32) bool { return a.flags&flags == flags }

func (f *fields) attributes() attributes {
	a := attributes{flags: f.uint32()}
	if a.has(attrSize) {
		high, low := f.uint32(), f.uint32()
		a.size = int64(min(uint64(high)<<32|uint64(low), math.MaxInt64))
	}
	if a.has(attrOwner) {
		f.take(8)
	}
	if a.has(attrMode) {
		a.mode = f.uint32()
	}
	if a.has(attrTimes) {
		f.take(4)
		a.modTime = time.Unix(int64(f.uint32()), 0)
	}
	if a.has(attrExtended) {
		for n := f.uint32(); n > 0 && !f.short; n-- {
			f.bytes()
			f.bytes()
		}
	}
	return a
}
