// Package transform turns a file's records into the events that consumers want, and events into a file's cells.
// It names and types values, filters and groups records, and checks and writes control totals.
//
// It is pure: a file's events depend on its bytes, its Env and the options alone, so reading it again gives the same
// events under the same numbers. Decimals never pass through a float. A record that does not fit becomes one reject
// with its original bytes. Memory is bounded by the largest event.
package transform

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/option"
	"github.com/sftpipe/sftpipe/splitter"
)

// Env holds what the placeholders of expressions stand for. Name is the file's name.
type Env = expr.Env

// The placeholders that are the same each time a file, or one of its records, is read.
const (
	ofFile   = expr.Workflow | expr.PerFile
	ofRecord = ofFile | expr.Context | expr.Payload | expr.Record
)

// Options say how records become events. With the zero value, records are events as they are.
// The JSON form is what Fingerprint hashes, so a new option must be omitted when it is unset.
type Options struct {
	// Fields make each event a JSON object with these members, in this order.
	Fields []Field `json:"fields,omitempty"`
	// RecordTypes are tried in order on each line of a fixed-width or delimited file. A line that matches none is a reject.
	RecordTypes []RecordType `json:"recordTypes,omitempty"`
	// UsedContext names the values of RecordTypes that the caller will ask [Reader.Context] for, such as "batch.company".
	UsedContext []string `json:"usedContext,omitempty"`
	// KeepOtherFields adds the columns or members that no field reads.
	KeepOtherFields bool `json:"keepOtherFields,omitempty"`
	// DecimalSeparator is "." or ",". Setting it also allows separators between thousands.
	DecimalSeparator string `json:"decimalSeparator,omitempty"`
	// FilterRecord is a predicate. A record whose event fails it is skipped and counted.
	FilterRecord string `json:"filterRecord,omitempty"`
	// Schema is a JSON Schema that each record's event must satisfy.
	Schema []byte `json:"schema,omitempty"`
	// Trailer is what the last line must be, with ${count}, ${sum:FIELD} and ${any}.
	Trailer string `json:"trailer,omitempty"`
	// GroupBy joins consecutive records that have the same value of this field into a JSON array.
	GroupBy string `json:"groupBy,omitempty"`
	// GroupSize is the most records in such an array.
	GroupSize int `json:"groupSize,omitempty"`
	// MaxGroupBytes bounds an array further than MaxEventSize does, to leave room for a message's headers.
	MaxGroupBytes int `json:"maxGroupBytes,omitempty"`
}

// Transformer splits files and transforms their records by one set of options. It is safe for concurrent use.
type Transformer struct {
	options     Options
	split       splitter.Options
	splitter    *splitter.Splitter
	fingerprint string

	paths        []*path // of all fields, by id
	event        *object // nil without fields
	filter       expr.Predicate
	schema       *schema
	trailer      *trailer
	groupKey     *field
	contextNames []string
	maxEvent     int

	recordTypes []*recordType
	// carriesContext means that an event can depend on earlier records, so that reading cannot start in mid-file.
	carriesContext bool
}

// New checks both sets of options. Its error joins one [*splitter.OptionError] for each mistake.
func New(split splitter.Options, o Options) (*Transformer, error) {
	if o.GroupBy == "" && o.GroupSize == 0 {
		o.MaxGroupBytes = 0
	}
	split.FileType = strings.ToLower(split.FileType)
	t := &Transformer{
		options:      o,
		split:        split,
		contextNames: slices.Sorted(maps.Keys(split.Context)),
		maxEvent:     cmp.Or(split.MaxEventSize, splitter.DefaultMaxEventSize),
	}
	c := newCompiler(o.DecimalSeparator, ofRecord)
	c.namespaces = split.Namespaces
	c.contextNames = slices.Concat(t.contextNames, o.ContextNames())
	if len(o.RecordTypes) > 0 {
		t.contextNames = slices.Concat(t.contextNames, o.UsedContext, []string{expr.RecordType})
	}
	t.compile(c)
	t.checkFormat(c)

	split.Trailer = t.trailer != nil
	split.MixedRows = len(t.recordTypes) > 0
	split.FieldsWidth = t.fieldsWidth()
	split.RawRows = t.allHaveFields() && !c.used.Has(expr.Payload)
	split.FieldColumns = t.neededColumns()
	var err error
	t.splitter, err = splitter.New(split)
	if err := errors.Join(append(c.mistakes, err)...); err != nil {
		return nil, err
	}
	t.fingerprint, err = t.hash()
	return t, err
}

func (t *Transformer) compile(c *compiler) {
	o := t.options
	if len(o.Fields) > 0 {
		t.event = c.object("fields", o.Fields, o.KeepOtherFields)
	}
	published := t.compileRecordTypes(c)
	t.filter = c.predicate("filterRecord", o.FilterRecord)
	if t.allHaveFields() {
		c.checkFilter(t.filter, t.publishedEvents())
	}
	if o.Schema != nil {
		var err error
		t.schema, err = compileSchema(o.Schema)
		c.check("schemaFile", err)
	}
	if o.Trailer != "" {
		t.trailer = c.trailer(o.Trailer, published, ofFile)
	}
	if o.GroupBy != "" {
		t.groupKey = c.lookUp("groupBy", published, o.GroupBy, "")
	}
	if o.GroupSize < 0 {
		c.fail("groupSize", "%d is negative", o.GroupSize)
	}
	t.linkRecordTypes(c, published)
	t.paths = c.paths
}

// neededColumns returns the names that a table's header is expected to have, which tell the splitter that it is one.
func (t *Transformer) neededColumns() []string {
	var names []string
	for _, f := range t.fieldsInUse() {
		if len(f.paths) > 0 && f.fallback == nil && !numberedColumn.MatchString(f.paths[0].text) && !slices.Contains(names, f.paths[0].text) {
			names = append(names, f.paths[0].text)
		}
	}
	return names
}

var numberedColumn = regexp.MustCompile(`^column\d+$`)

// checkFormat refuses the options that the format cannot serve, where the options say which format that is.
// Otherwise a file's extension says it, and Reader.bind fails the file.
func (t *Transformer) checkFormat(c *compiler) {
	o := t.options
	format := t.split.FileType
	switch {
	case format != "":
	case t.split.XPath != "" && t.split.JSONPath == "":
		format = splitter.XML
	case t.split.JSONPath != "" && t.split.XPath == "":
		format = splitter.JSON
	}
	if format == splitter.Binary {
		for _, name := range o.given() {
			c.fail(name, "a binary file has no records")
		}
		return
	}
	if strings.EqualFold(t.split.PayloadFormat, "text") && (len(t.paths) > 0 || t.event != nil || t.schema != nil) {
		c.fail("payloadFormat", "text leaves a record whole, so it has no values for fields, sums, groupBy or schemaFile")
	}
	if format == splitter.XML && t.schema != nil && t.event == nil {
		c.fail("schemaFile", "checks JSON, so XML records need fields")
	}
	if (format == splitter.XML || format == splitter.JSON) && o.Trailer != "" {
		c.fail("trailer", "is a file's last line, and a %s file is not read by lines", strings.ToUpper(format))
	}
	if format == splitter.XML {
		c.mistakes = append(c.mistakes, t.xmlMistakes()...)
	}
	if len(t.recordTypes) > 0 && (format == splitter.XML || format == splitter.JSON || format == splitter.EDI) {
		c.fail("recordTypes", "is for the lines of a fixed-width or delimited file")
	}
	if format == splitter.Fixed {
		t.checkFixed(c)
		return
	}
	for _, p := range t.paths {
		if p.at != (Range{}) {
			c.fail(p.option, "needs fileType: fixed")
		}
	}
}

// xmlMistakes returns what keeps the options from applying to XML records.
func (t *Transformer) xmlMistakes() []error {
	var mistakes []error
	if t.options.KeepOtherFields {
		mistakes = append(mistakes, option.Errorf("keepOtherFields", "an XML record has no columns or members to keep"))
	}
	for _, p := range t.paths {
		if p.xpathErr != nil {
			mistakes = append(mistakes, option.Errorf(p.option, "%q is not a usable XPath: %v", p.text, p.xpathErr))
		}
	}
	return mistakes
}

// given names the options that change records.
func (o Options) given() []string {
	var names []string
	for name, set := range map[string]bool{
		"fields":       len(o.Fields) > 0,
		"recordTypes":  len(o.RecordTypes) > 0,
		"filterRecord": o.FilterRecord != "",
		"schemaFile":   o.Schema != nil,
		"trailer":      o.Trailer != "",
		"groupBy":      o.GroupBy != "",
		"groupSize":    o.GroupSize != 0,
	} {
		if set {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Fingerprint is a hash of all options that influence the events. It stays the same between runs and releases.
// Without any Options it is the splitter's.
func (t *Transformer) Fingerprint() string { return t.fingerprint }

func (t *Transformer) hash() (string, error) {
	if len(t.options.given()) == 0 {
		return t.splitter.Fingerprint(), nil
	}
	if len(t.split.Context) > 0 {
		return t.hashOptions("scoped context")
	}
	return t.hashOptions("")
}

// hashOptions hashes the options with the name of the rules that have changed since the first release to have them.
func (t *Transformer) hashOptions(rules string) (string, error) {
	encoded, err := json.Marshal(t.options)
	sum := sha256.Sum256(append(encoded, t.splitter.Fingerprint()+rules...))
	return hex.EncodeToString(sum[:16]), err
}
