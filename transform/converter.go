package transform

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/internal/xpath"
	"github.com/sftpipe/sftpipe/splitter"
)

// converter turns the splitter's current record into an event, a reject or nothing.
type converter struct {
	transformer *Transformer
	records     *splitter.Reader
	env         Env

	document int // the splitter's number for the document that is bound
	format   inputFormat
	table    tableInput
	fixed    fixedInput
	types    *typeTracker // nil without RecordTypes
	input    input        // the current record, if any option reads its values
	original []byte       // the current record as the file has it
	event    []byte
	key      []byte // the current record's value of groupBy
}

type inputFormat uint8

const (
	textFormat inputFormat = iota // records without values: lines of text, or chunks of a binary file
	tableFormat
	fixedFormat
	jsonFormat
	xmlFormat
)

// formatOf returns the format of the record that the splitter has just given, which must not be a reject.
func (t *Transformer) formatOf(records *splitter.Reader) inputFormat {
	if _, isRow := records.Row(); isRow {
		return tableFormat
	}
	switch format := records.FileType(); {
	case format == splitter.Fixed:
		return fixedFormat
	case format == splitter.XML:
		return xmlFormat
	case format == splitter.JSON:
		return jsonFormat
	case format == splitter.Binary || strings.EqualFold(t.split.PayloadFormat, "text"):
		return textFormat
	}
	return jsonFormat
}

// begin makes a record the current one. Its error fails the file. A record that cannot be read becomes a reject.
func (c *converter) begin(record *splitter.Record) error {
	if record.Reject != "" {
		if c.types != nil {
			c.types.classify(record.Payload, record, c.records.Document())
		}
		return nil
	}
	first := c.document != c.records.Document()
	if first {
		if err := c.bind(); err != nil {
			return err
		}
	}
	c.original = c.records.Original()
	c.env.Payload = record.Payload
	c.env.Record = record.Number
	switch {
	case c.format == tableFormat:
		c.table.row, _ = c.records.Row()
		c.input = &c.table
	case len(c.transformer.paths) == 0:
	case c.format == fixedFormat:
		c.fixed.load(record.Payload)
		c.input = &c.fixed
	case c.format == jsonFormat:
		c.input = jsonInput(asString(record.Payload))
	case c.format == xmlFormat:
		element, err := xpath.ParseRecord(record.Payload)
		if err != nil {
			c.reject(record, fmt.Errorf("fields cannot be read from the record, which must be an element: %w", err))
		}
		c.input = xmlInput{element}
	}
	if c.types != nil {
		c.types.classify(c.original, record, c.document)
		if c.types.current == nil {
			c.reject(record, c.transformer.errNoRecordType())
		}
	}
	if first && record.Reject == "" {
		return c.checkSplit()
	}
	return nil
}

// bind prepares for a file, or an entry of an archive, at its first record.
func (c *converter) bind() error {
	t := c.transformer
	c.document = c.records.Document()
	c.format = t.formatOf(c.records)
	if c.types != nil && (c.format == jsonFormat || c.format == xmlFormat) {
		return fmt.Errorf("recordTypes is for the lines of a fixed-width or delimited file, and this is %s", c.records.FileType())
	}
	switch c.format {
	case tableFormat:
		c.table.row, _ = c.records.Row()
		if err := c.table.bind(t.fieldsInUse(), len(t.paths)); err != nil {
			return err
		}
		if t.event != nil {
			c.table.markRead(t.event)
		}
	case xmlFormat:
		if err := errors.Join(t.xmlMistakes()...); err != nil {
			return err
		}
	}
	return c.checkFilterOnFile()
}

// fieldsInUse returns the declared fields, and those that groupBy and sums imply.
func (t *Transformer) fieldsInUse() []*field {
	var fields []*field
	if t.event != nil {
		fields = slices.Clone(t.event.fields)
	}
	for _, kind := range t.recordTypes {
		if kind.event != nil {
			fields = append(fields, kind.event.fields...)
		}
	}
	if t.trailer != nil {
		fields = append(fields, t.trailer.sums...)
	}
	if t.groupKey != nil {
		fields = append(fields, t.groupKey)
	}
	return fields
}

// convert gives the current record its event or its reason for a reject. It returns false if the record is filtered.
func (c *converter) convert(record *splitter.Record) (keep bool) {
	if record.Reject != "" {
		return true
	}
	keep, err := c.makeEvent(record)
	if err != nil {
		c.reject(record, err)
		return true
	}
	return keep
}

func (c *converter) makeEvent(record *splitter.Record) (keep bool, err error) {
	t := c.transformer
	event, groupKey := t.event, t.groupKey
	if c.types != nil {
		event, groupKey = c.types.current.event, c.types.current.groupKey
		if err := c.types.checkContext(); err != nil {
			return false, err
		}
	}
	c.key = c.key[:0]
	if groupKey != nil {
		// An error comes again below if the key is a declared field, and then in the order of the fields.
		c.key, err = groupKey.append(c.key, c.input, &c.env)
	}
	if event != nil {
		var eventErr error
		c.event, eventErr = event.append(c.event[:0], c.input, &c.env)
		if eventErr != nil {
			return false, eventErr
		}
		record.Payload = c.event
		c.env.Payload = c.event
	}
	if c.types != nil {
		c.types.remember(c.event)
		if !c.types.current.publish {
			return false, nil
		}
	}
	switch {
	case err != nil:
		return false, err
	case !t.filter.Match(&c.env):
		return false, nil
	case len(record.Payload) > t.maxEvent:
		return false, tooLarge("event", t.maxEvent)
	case t.schema != nil:
		return true, t.schema.check(record.Payload)
	}
	return true, nil
}

func tooLarge(what string, limit int) error {
	return fmt.Errorf("the %s is larger than %d bytes, the limit set by maxEventSize or the broker's max_payload", what, limit)
}

func (c *converter) reject(record *splitter.Record, reason error) {
	record.Reject = reason.Error()
	record.Payload = c.original
}

// makesJSON reports whether the current record's event is JSON.
func (c *converter) makesJSON() bool {
	if c.types != nil && c.types.current != nil && c.types.current.event != nil {
		return true
	}
	return c.transformer.event != nil || c.format == tableFormat || c.format == jsonFormat
}
