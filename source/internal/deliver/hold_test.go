package deliver

import (
	"testing"

	"github.com/sftpipe/sftpipe/splitter"
)

func TestSignsOfAPause(t *testing.T) {
	row, unended, lastChunk := splitter.Record{}, splitter.Record{Unended: true}, splitter.Record{Last: true}
	for _, c := range []struct {
		size      int64
		record    splitter.Record
		lineEnded bool
		held      bool
	}{
		{0, row, false, true},
		{2048, row, true, false},
		{2048, unended, false, true},
		{2047, unended, false, false},
		{2047, unended, true, true},
		{2048, lastChunk, false, true},
		{2047, lastChunk, true, false},
	} {
		if why := signOfPause(c.size, &c.record, c.lineEnded); (why != "") != c.held {
			t.Errorf("%+v: %q", c, why)
		}
	}
}
