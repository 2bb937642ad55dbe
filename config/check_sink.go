package config

import (
	"cmp"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sftpipe/sftpipe/internal/charset"
	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/option"
)

var (
	sinkTypes = map[string]FileType{
		".csv": FileTypeDelimited, ".tsv": FileTypeDelimited, ".json": FileTypeJSON, ".ndjson": FileTypeJSON, ".jsonl": FileTypeJSON, ".xml": FileTypeXML,
	}
	escapes     = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t")
	elementName = regexp.MustCompile(`^[\pL_][\pL\pN_.-]*$`)
)

func (s scope) checkSink(sink *Sink) {
	s.checkConnection(&sink.Connection)
	switch {
	case !s.given("subject"):
		s.fail("subject", "is required: it says which events to write")
	case strings.Contains(sink.Subject, "{"):
		if t, err := expr.Parse(sink.Subject); err != nil || t.Uses(^expr.Workflow) {
			s.fail("subject", "is a filter, so write * for a token that varies")
		} else {
			sink.Subject = t.SubjectPattern(sink.Name)
		}
	}
	s.checkSubject(sink.Subject, true)
	s.checkStream(sink.Stream)
	sink.Timezone = cmp.Or(sink.Timezone, time.Local)
	sink.RotateSchedule = s.checkSchedule("rotateSchedule", sink.RotateSchedule, sink.Timezone)

	binary := sink.FileType == FileTypeBinary
	if !s.given("numbered") {
		sink.Numbered = !binary
	}
	name, exist := "${workflow}.txt", FileExistFail
	if binary {
		name, exist = "${file:name}", FileExistOverride
	}
	sink.FileExist = cmp.Or(sink.FileExist, exist)
	if sink.FileName.IsZero() {
		sink.FileName = expr.MustParse(name)
	}
	layers := codec.LayersOf(sink.FileName.Literal("x"))
	s.checkLayers(sink, layers)
	s.checkFormat(sink, strings.ToLower(path.Ext(layers.Base)))
	s.checkRotation(sink)
	s.checkSinkNames(sink)
	s.checkSinkRecords(sink)
}

func (s scope) checkLayers(sink *Sink, layers codec.Layers) {
	if !s.given("compression") && layers.Compression == codec.Zip {
		s.fail("fileName", "a sink does not write zip archives; end the name in .gz or .zst")
	}
	sink.Compression = cmp.Or(sink.Compression, Compression(layers.Compression))
	if sink.Compression != Compression(layers.Compression) && layers.Compression != codec.None {
		s.warn("compression", "is %s, although fileName says %s", sink.Compression, layers.Compression)
	}
	if layers.PGP && !s.given("pgpRecipientFile") && !s.given("pgpKeyFile") && sink.FileType != FileTypeBinary {
		s.fail("fileName", "says that the file is encrypted, which needs pgpRecipientFile")
	}
	if !s.given("pgpKeyFile") {
		s.idle("without pgpKeyFile", "pgpPassphrase")
	}
	_, err := sink.Sealer()
	s.reportKeyErrors(each(err))
}

// Sealer returns the sink's PGP keys, read and unlocked. Both sets are empty if it neither encrypts nor signs.
func (s *Sink) Sealer() (codec.Sealer, error) {
	var sealer codec.Sealer
	public, publicErr := option.ReadFile("pgpRecipientFile", s.PGPRecipientFile)
	secret, secretErr := option.ReadFile("pgpKeyFile", s.PGPKeyFile)
	var err error
	if sealer.Recipients, err = codec.PublicKeys(public); err != nil {
		publicErr = &option.Error{Option: "pgpRecipientFile", Err: err}
	}
	if sealer.Signers, err = codec.SecretKeys(secret, s.PGPPassphrase.Reveal()); err != nil {
		secretErr = &option.Error{Option: "pgpKeyFile", Err: err}
	}
	return sealer, errors.Join(publicErr, secretErr)
}

func (s scope) checkFormat(sink *Sink, extension string) {
	sink.FileType = cmp.Or(sink.FileType, sinkTypes[extension], FileTypeText)
	sink.JSONLines = sink.FileType == FileTypeJSON && (extension == ".ndjson" || extension == ".jsonl")
	sink.EventDelimiter, sink.ParamDelimiter = escapes.Replace(sink.EventDelimiter), escapes.Replace(sink.ParamDelimiter)
	if sink.FileType == FileTypeFixed && sink.EventDelimiter == "none" {
		sink.EventDelimiter = ""
	}
	if extension == ".tsv" {
		sink.ParamDelimiter = cmp.Or(sink.ParamDelimiter, "\t")
	}
	sink.ParamDelimiter = cmp.Or(sink.ParamDelimiter, ",")
	if len(sink.ParamNames) == 1 {
		sink.ParamNames = splitColumns(escapes.Replace(sink.ParamNames[0]), sink.ParamDelimiter)
	}
	if _, err := charset.Lookup(sink.Charset); err != nil {
		s.fail("charset", "%v", err)
	}
	if !elementName.MatchString(sink.RootElement) {
		s.fail("rootElement", "%q is not the name of an XML element without a prefix", sink.RootElement)
	}
	if !s.sound("fileName", "fileType") {
		return
	}

	reason := "with fileType: " + string(sink.FileType)
	if sink.FileType != FileTypeXML {
		s.idle(reason, "rootElement")
	}
	if sink.FileType != FileTypeDelimited {
		s.refuse("names the columns of a delimited file; end fileName in .csv, or set fileType: delimited", "paramNames")
		s.idle(reason, "paramDelimiter", "writeHeaderLine", "escapeFormulas", "payloadFormat", "quoteAll")
	}
	switch sink.FileType {
	case FileTypeBinary:
		s.refuse("cannot go with fileType: binary, which changes no byte", "charset", "eventDelimiter")
	case FileTypeJSON, FileTypeXML:
		if !sink.JSONLines && strings.Trim(sink.EventDelimiter, " \t\r\n") != "" {
			s.fail("eventDelimiter", "must be white space, or the file would not be valid %s", strings.ToUpper(string(sink.FileType)))
		}
	case FileTypeDelimited:
		s.checkColumns(sink)
	}
}

// splitColumns splits at the separator or, if that is not there, at commas as in any other list.
func splitColumns(text, separator string) []string {
	if !strings.Contains(text, separator) {
		separator = ","
	}
	names := strings.Split(text, separator)
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
	}
	return names
}

func (s scope) checkColumns(sink *Sink) {
	for i, name := range sink.ParamNames {
		if name == "" || slices.Contains(sink.ParamNames[:i], name) {
			s.fail("paramNames", "name %d is empty or repeats an earlier one", i+1)
		}
	}
	if sink.PayloadFormat == PayloadText {
		return
	}
	if strings.Contains(sink.ParamDelimiter, sink.EventDelimiter) || strings.Contains(sink.EventDelimiter, sink.ParamDelimiter) {
		s.fail("paramDelimiter", "cannot be told from eventDelimiter")
	}
	if strings.Contains(sink.ParamDelimiter+sink.EventDelimiter, `"`) {
		s.fail("paramDelimiter", "neither this nor eventDelimiter can hold the quote that encloses values")
	}
}

func (s scope) checkRotation(sink *Sink) {
	switch {
	case sink.FileType == FileTypeBinary:
		s.refuse("cannot go with fileType: binary, which writes each file whole", "rotateEvents", "rotateSize", "rotateInterval", "rotateSchedule")
	case s.given("rotateSchedule"):
		if s.given("rotateInterval") && sink.RotateInterval != 0 {
			s.fail("rotateInterval", "cannot go with rotateSchedule, which takes its place")
		}
		sink.RotateInterval = 0
	case sink.RotateEvents == 0 && sink.RotateSize == 0 && sink.RotateInterval == 0:
		s.fail("rotateInterval", "with no rotateEvents, rotateSize or rotateSchedule either, no file would ever be finished")
	}
	if !sink.HasIndex() && !s.given("rotateSize") && (s.given("rotateSchedule") || sink.RotateInterval > 0) {
		sink.RotateSize = 0
	}
	if !sink.HasIndex() && s.given("rotateSchedule") && (sink.RotateEvents > 0 || sink.RotateSize > 0) {
		s.warn("numbered", "is false, so a window that rotateEvents or rotateSize cuts has two files of one name, and the second waits until the first is collected")
	}
	if sink.WriteEmpty && !s.given("rotateSchedule") {
		s.fail("writeEmpty", "needs rotateSchedule, whose windows say when a file is due")
	}
	if found := sink.FileName.Placeholders(expr.PerEvent); sink.WriteEmpty && found != nil {
		s.fail("writeEmpty", "a file with no events has no %s for its name", found[0])
	}
}

func (s scope) checkSinkNames(sink *Sink) {
	ofOutput := expr.Workflow | expr.Now | expr.Index
	if s.given("rotateSchedule") {
		ofOutput |= expr.Window
	} else if found := sink.FileName.Placeholders(expr.Window); found != nil {
		s.fail("fileName", "%s needs rotateSchedule, which makes the windows", found[0])
	}
	ofName := ofOutput | expr.Subject | expr.Header | expr.Payload
	if sink.FileType == FileTypeBinary {
		ofName = ofName&^expr.Payload | expr.FileName
	}
	s.checkPlaceholders("fileName", sink.FileName, ofName)
	s.checkInside("fileName", sink.FileName)
	if !sink.Numbered && !sink.FileName.Uses(expr.Index|expr.Now|expr.Window|expr.FileName) && sink.FileExist == FileExistOverride && sink.FileType != FileTypeBinary {
		s.warn("fileExist", "each file replaces the one before it, collected or not, since fileName has no number and no date")
	}
	if sink.FileType == FileTypeBinary && !sink.Numbered && !sink.FileName.Uses(expr.Index|expr.FileName|expr.Header) && !s.given("fileExist") {
		s.fail("fileName", "would give different files one name, and each would replace the last; use ${file:name} or ${index}")
	}
	s.checkMarker(sink.DoneFileName, sink.Name, ofOutput|expr.FileName)

	sink.NoTempFile = strings.EqualFold(sink.TempFileName.String(), "none")

	if sink.NoTempFile {
		sink.TempFileName = expr.Template{}
	}
	s.checkPlaceholders("tempFileName", sink.TempFileName, ofOutput|expr.FileName)
}
