package scan

// HeadSize is how much is kept of a value that exceeds its limit.
const HeadSize = 1024

// Recorder records values while its Scanner reads them. Recordings nest, and share one buffer that is about as large as the
// limit of the outermost one still within its limit.
type Recorder struct {
	scanner *Scanner
	// mark is where, in the scanner's buffer, the bytes not yet copied begin.
	mark int
	text []byte
	open []recording
	// lost is how many of the outermost recordings have exceeded their limits.
	lost int
}

type recording struct {
	start int
	limit int64
	head  []byte
}

func (t *Recorder) reset(s *Scanner) {
	clear(t.open)
	t.scanner = s
	t.open = t.open[:0]
	t.lost = 0
	if cap(t.text) > maxKept {
		t.text = nil
	}
}

// Depth is the number of open recordings.
func (t *Recorder) Depth() int { return len(t.open) }

// OverLimit reports whether an open recording is past its limit.
func (t *Recorder) OverLimit() bool {
	t.flush()
	return t.lost > 0
}

// Open starts a recording of at most limit bytes at the scanner's position.
func (t *Recorder) Open(limit int64) {
	t.flush()
	if t.lost == len(t.open) {
		t.text = t.text[:0]
	}
	t.mark = t.scanner.pos
	t.open = append(t.open, recording{start: len(t.text), limit: limit})
}

// Close ends the innermost recording. If it is not whole, the text is its first HeadSize bytes, or its limit if that is less.
// The text is valid until the scanner or the recorder is used again.
func (t *Recorder) Close() (text []byte, whole bool) {
	t.flush()
	last := len(t.open) - 1
	r := &t.open[last]
	t.open = t.open[:last]
	if t.lost > last {
		t.lost = last
		return r.head, false
	}
	text = t.text[r.start:]
	if int64(len(text)) > r.limit {
		return text[:min(r.limit, HeadSize)], false
	}
	return text, true
}

// ReleaseBuffer gives the buffer up to the caller, who holds the text of the last recording. No recording may be open.
func (t *Recorder) ReleaseBuffer() { t.text = nil }

func (t *Recorder) flush() {
	if t.lost < len(t.open) {
		t.write()
	}
}

func (t *Recorder) write() {
	more := t.scanner.buf[t.mark:t.scanner.pos]
	if size := len(t.text) + len(more); size > cap(t.text) && size > maxKept {
		// append grows a large buffer by a quarter at a time, which leaves four times a document's size as garbage.
		room := max(int64(size), min(2*int64(size), t.open[t.lost].limit))
		t.text = append(make([]byte, 0, room+bufferSize), t.text...)
	}
	t.text = append(t.text, more...)
	t.mark = t.scanner.pos
	// The outermost live recording always starts at 0.
	for t.lost < len(t.open) && int64(len(t.text)) > t.open[t.lost].limit {
		r := &t.open[t.lost]
		r.head = append([]byte{}, t.text[:min(r.limit, HeadSize)]...)
		t.lost++
		if t.lost < len(t.open) {
			cut := t.open[t.lost].start
			t.text = append(t.text[:0], t.text[cut:]...)
			for i := t.lost; i < len(t.open); i++ {
				t.open[i].start -= cut
			}
		}
	}
}
