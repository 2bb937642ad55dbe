package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/transform"
)

// checkSinkRecords checks the options that shape a sink's lines: fields, filter, header and trailer.
func (s scope) checkSinkRecords(sink *Sink) {
	s.checkPlaceholders("filterRecord", sink.FilterRecord, expr.Workflow|expr.Subject|expr.Header|expr.Payload)
	s.checkPlaceholders("header", sink.Header, expr.Workflow|expr.Now|expr.Window|expr.Index|expr.FileName)
	if !s.given("rotateSchedule") {
		for key, text := range map[string]string{"header": sink.Header.String(), "trailer": sink.Trailer} {
			if windowPlaceholder.MatchString(text) {
				s.fail(key, "${date:window:…} needs rotateSchedule, which makes the windows")
			}
		}
	}
	if !s.given("fields") && !s.given("trailer") {
		s.idle("without fields or trailer", "decimalSeparator")
	}
	if !s.sound("fileName", "fileType", "fields") {
		return
	}
	s.checkSinkRecordsFitFormat(sink)
	output, err := sink.Output()
	for _, mistake := range each(err) {
		key, reason := optionOf(mistake)
		s.fail(key, "%v", reason)
	}
	if err == nil && s.sound("fields") {
		s.checkFieldPlaces(sink, output.Columns())
	}
}

var windowPlaceholder = regexp.MustCompile(`\$\{\s*date:window`)

func (s scope) checkSinkRecordsFitFormat(sink *Sink) {
	switch {
	case sink.FileType == FileTypeBinary:
		s.refuse("cannot go with fileType: binary, which changes no byte", "fields", "filterRecord", "header", "trailer")
	case sink.FileType == FileTypeXML, sink.FileType == FileTypeJSON && !sink.JSONLines:
		s.refuse("is a line of its own, which would make the file invalid "+strings.ToUpper(string(sink.FileType)), "header", "trailer")
	}
	switch {
	case sink.FileType == FileTypeFixed && !s.given("fields"):
		s.fail("fileType", "fixed needs fields, each with its place, as in at: 5-20")
	case sink.FileType == FileTypeFixed, sink.FileType == FileTypeBinary:
	case sink.FileType != FileTypeDelimited:
		s.refuse("are the columns of a file; end fileName in .csv, or set fileType: delimited or fixed", "fields")
	case sink.PayloadFormat == PayloadText:
		s.refuse("cannot go with payloadFormat: text, which writes each payload as it is", "fields", "quoteAll")
	case s.given("fields"):
		s.refuse("cannot go with fields, which name the columns", "paramNames")
	}
	if sink.FileType != FileTypeFixed {
		s.refuse("needs fileType: fixed", "recordLength", "blockingFactor")
	}
}

// checkFieldPlaces demands a place of its own for each field of a fixed-width file, and none in any other file.
func (s scope) checkFieldPlaces(sink *Sink, columns []transform.Column) {
	for i, c := range columns {
		key, placed := "fields."+c.Name, c.At != transform.Range{}
		overlapped := slices.IndexFunc(columns[:i], func(other transform.Column) bool {
			return other.At.First <= c.At.Last && c.At.First <= other.At.Last
		})
		switch {
		case sink.FileType != FileTypeFixed && placed:
			s.fail(key+".at", "needs fileType: fixed")
		case sink.FileType != FileTypeFixed:
		case !placed:
			s.fail(key, "needs its place in the line, as in at: 5-20")
		case overlapped >= 0:
			s.fail(key+".at", "overlaps the field %s", columns[overlapped].Name)
		case sink.RecordLength > 0 && c.At.Last > sink.RecordLength:
			s.fail(key+".at", "ends after recordLength, which is %d", sink.RecordLength)
		}
	}
}
