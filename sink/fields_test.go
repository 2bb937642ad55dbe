package sink

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go/jetstream"
	"pgregory.net/rapid"

	_ "github.com/sftpipe/sftpipe/test/fixedseed"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/internal/wire"
	"github.com/sftpipe/sftpipe/transform"
)

func TestTotalsSurviveAKill(t *testing.T) {
	t.Parallel()
	eachRetention(t, func(t *testing.T, w *world) {
		const options = `fileName: o.csv, rotateSchedule: "0 0 1 1 *", fields: {amount: decimal}, trailer: "T;${count};${sum:amount}",` +
			`filterRecord: "${json.test} != true"`
		w.publish(`{"amount":19.90}`, `{"amount":5,"test":true}`, `{"amount":"auf Anfrage"}`)
		w.killAfterStart(w.sink(options), stepClose)
		w.publish(`{"amount":0.20}`)
		w.once(options)
		want(t, "files", w.written(), "o-000001.csv=amount\n19.90\n0.20\nT;2;20.10\n")
		n := w.notices(wire.FileWritten)[0]
		want(t, "written, rejected and filtered", []int64{n.Records, n.Rejected, n.Filtered}, 2, 1, 1)
		want(t, "rejects", w.rejected(), `{"amount":"auf Anfrage"}`)
		w.wantAcknowledged()
	})
}

// drawEvent returns an event as a source publishes it for roundTripFields.
func drawEvent(t *rapid.T, alphabet string) string {
	orNull := func(value string) string { return rapid.SampledFrom(list(value, value, "null")).Draw(t, "value") }
	name, _ := json.Marshal("x" + rapid.StringOfN(rapid.SampledFrom([]rune(alphabet)), 0, 8, -1).Draw(t, "name") + "x")
	decimal := func() string {
		return fmt.Sprintf("%s%d.%02d", rapid.SampledFrom(list("", "-")).Draw(t, "sign"), rapid.IntRange(1, 99999).Draw(t, "units"), rapid.IntRange(0, 99).Draw(t, "cents"))
	}
	day := fmt.Sprintf(`"%d-%02d-%02d"`, rapid.IntRange(1990, 2040).Draw(t, "year"), rapid.IntRange(1, 12).Draw(t, "month"), rapid.IntRange(1, 28).Draw(t, "day"))
	return fmt.Sprintf(`{"name":%s,"count":%s,"price":%s,"cents":%s,"valid":{"from":%s},"active":%t}`, name,
		orNull(fmt.Sprint(rapid.IntRange(-999, 9999).Draw(t, "count"))), orNull(decimal()), orNull(decimal()), orNull(day), rapid.Bool().Draw(t, "active"))
}

func roundTripFields(fixed bool) string {
	fields := list("name: {type: string%s}", "count: {type: integer%s}", "price: {type: decimal%s}", "cents: {type: decimal, scale: 2%s}",
		"valid.from: {type: date, format: dd.MM.yyyy%s}", "active: {values: {ja: true, nein: false}%s}")
	for i, place := range list("1-10", "11-14", "17-26", "27-35", "36-45", "46-49") {
		at := ""
		if fixed {
			at = ", at: " + place
		}
		fields[i] = fmt.Sprintf(fields[i], at)
	}
	return "fields: {" + strings.Join(fields, ", ") + "}"
}

func TestASourceWithTheSameFieldsReadsBackTheSameEvents(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.WorkQueuePolicy)
	rapid.Check(t, func(t *rapid.T) {
		fixed := rapid.Bool().Draw(t, "fixed")
		shared := list(roundTripFields(fixed),
			"decimalSeparator: "+rapid.SampledFrom(list(`"."`, `","`)).Draw(t, "decimalSeparator"),
			"charset: "+rapid.SampledFrom(list("UTF-8", "UTF-16", "windows-1252")).Draw(t, "charset"),
			rapid.SampledFrom(list(`trailer: "T;${count};${sum:price}${any}"`, `trailer: "T${count:4}${sum:cents:12}"`, `trailer: ""`)).Draw(t, "trailer"))
		writing, reading := list("fileName: o.csv", fmt.Sprint("rotateEvents: ", rapid.IntRange(2, 9).Draw(t, "rotateEvents"))), list("ignoreHeaderLine: true")
		alphabet := "ab1 ,;|\"'é\t\r\n"
		if fixed {
			shared = append(shared, "fileType: fixed")
			reading = nil
			if rapid.Bool().Draw(t, "no line ends") {
				shared = append(shared, "recordLength: 60")
				writing = append(writing, "eventDelimiter: none")
			}
			alphabet = strings.TrimRight(alphabet, "\t\r\n")
		} else {
			shared = append(shared, "paramDelimiter: "+rapid.SampledFrom(list(`","`, `";"`)).Draw(t, "paramDelimiter"))
			writing = append(writing, fmt.Sprint("quoteAll: ", rapid.Bool().Draw(t, "quoteAll")))
		}
		if rapid.Bool().Draw(t, "header") {
			writing = append(writing, `header: "H ${workflow}"`)
			reading = append(reading, "skipLines: 1")
		}
		events := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string { return drawEvent(t, alphabet) }), 1, 8).Draw(t, "events")
		w.publish(events...)
		w.once(strings.Join(append(writing, shared...), ", ")).Server.Disconnect()
		files := w.collect()
		got, err := readWithSource(strings.Join(append(reading, shared...), ", "), files)
		if diff := cmp.Diff(events, got); diff != "" || err != nil {
			t.Fatalf("%q: %v\n%s", files, err, diff)
		}
	})
}

// readWithSource returns the events that a source makes of files, each given as "name=content".
func readWithSource(options string, files []string) (events []string, err error) {
	all, err := config.Parse(fmt.Appendf(nil, "sources: {in: {url: 'sftp://u@h/', password: p, %s}}", options), nil)
	if err != nil {
		return nil, err
	}
	split, splitErr := all.Sources["in"].Splitter()
	shape, shapeErr := all.Sources["in"].Transform()
	if err := errors.Join(splitErr, shapeErr); err != nil {
		return nil, err
	}
	transformer, err := transform.New(split, shape)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		name, content, _ := strings.Cut(file, "=")
		r := transformer.Split(transform.Env{Name: name}, strings.NewReader(content))
		record, err := r.Next()
		for ; err == nil; record, err = r.Next() {
			events = append(events, record.Reject+string(record.Payload))
		}
		_ = r.Close()
		if err != io.EOF {
			return events, err
		}
	}
	return events, nil
}
