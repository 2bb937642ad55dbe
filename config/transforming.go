package config

import (
	"github.com/sftpipe/sftpipe/internal/expr"
	"github.com/sftpipe/sftpipe/internal/option"
	"github.com/sftpipe/sftpipe/transform"
)

// Transforming says how a source turns records into events.
type Transforming struct {
	// Makes each event a JSON object of these [fields](#fields), in this order. A dot in a name nests.
	Fields Fields `key:"fields"`
	// The kinds of line in a fixed-width or delimited file, each with its own fields. The first that matches wins, and a line
	// that matches none is a reject.
	RecordTypes RecordTypes `key:"recordTypes"`
	// Adds the columns or members that no field reads.
	KeepOtherFields bool `key:"keepOtherFields" default:"false"`
	// The decimal mark of the file's numbers. Setting it also allows the other mark, spaces and apostrophes between thousands.
	DecimalSeparator string `key:"decimalSeparator" oneof:". ," shown:"a point, and no separators"`
	// Publishes only the records whose event satisfies this. The others are counted in the file's notice.
	FilterRecord expr.Predicate `key:"filterRecord"`
	// A JSON Schema that each record's event must satisfy.
	SchemaFile string `key:"schemaFile" local:"true"`
	// What the last line must be, with `${count}`, `${sum:FIELD}` and `${any}`. A file that disagrees fails before its first event.
	Trailer string `key:"trailer" exact:"true"`
	// Consecutive records with the same value of this field become one event, a JSON array.
	GroupBy string `key:"groupBy"`
	// Up to this many records become one event, a JSON array, which ends early at `maxEventSize`.
	GroupSize int `key:"groupSize" min:"1"`
}

// Transform returns the options for transforming records, with the schema read.
func (s *Source) Transform() (transform.Options, error) {
	schema, err := option.ReadFile("schemaFile", s.SchemaFile)
	return transform.Options{
		Fields:           s.Fields.List(),
		RecordTypes:      s.RecordTypes.List(),
		UsedContext:      s.usedContext(),
		KeepOtherFields:  s.KeepOtherFields,
		DecimalSeparator: s.DecimalSeparator,
		FilterRecord:     s.FilterRecord.String(),
		Schema:           schema,
		Trailer:          s.Trailer,
		GroupBy:          s.GroupBy,
		GroupSize:        s.GroupSize,
	}, err
}

// checkTransforming follows checkSplitting, which has reported the mistakes in the splitter's options.
func (s scope) checkTransforming(source *Source) {
	splitting, _ := source.Splitter()
	options, err := source.Transform()
	_, mistakes := transform.New(splitting, options)
	for _, mistake := range append(each(err), each(mistakes)...) {
		option, reason := optionOf(mistake)
		s.fail(option, "%v", reason)
	}
	if !s.given("fields") {
		s.idle("without fields", "keepOtherFields")
	}
	if !s.given("fields") && !s.given("recordTypes") && !s.given("trailer") {
		s.idle("without fields or trailer", "decimalSeparator")
	}
}
