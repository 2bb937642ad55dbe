package sink

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/moov-io/ach"
	"github.com/nats-io/nats.go/jetstream"
)

// nachaRecipe returns the options of the manual's recipe, less those that say where the server is, in flow style.
func nachaRecipe(t *testing.T) string {
	manual, err := os.ReadFile("../docs/sink.md")
	check(t, err)
	block := regexp.MustCompile("(?s)### NACHA.*?```yaml\n(.*?)```").FindSubmatch(manual)
	var recipe struct {
		Sinks map[string]map[string]any `yaml:"sinks"`
	}
	check(t, yaml.Unmarshal(block[1], &recipe))
	options := recipe.Sinks["payroll"]
	for _, key := range list("url", "username", "privateKeyFile") {
		delete(options, key)
	}
	options["subject"] = subject
	text, err := json.Marshal(options)
	check(t, err)
	return strings.ReplaceAll(string(text[1:len(text)-1]), `"subject":`, "subject: ")
}

func TestNACHARecipeWritesFilesThatABankAccepts(t *testing.T) {
	t.Parallel()
	w := newWorld(t, jetstream.LimitsPolicy)
	// 6 entries fill one block exactly, and the entry hash of 900 passes its ten digits.
	for _, entries := range []int{1, 6, 7, 900} {
		var events []string
		cents := 0
		for i := range entries {
			events = append(events, fmt.Sprintf(
				`{"accountType":"savings","bank":23138010,"checkDigit":4,"account":"%d","amount":%d.%02d,"id":"E%[1]d","name":"Ada Lovelace"}`, 1000+i, 1+i, i%100))
			cents += 100*(1+i) + i%100
		}
		w.publish(events...)
		w.once(nachaRecipe(t))
		content := w.sftp.Read("out/" + w.sftp.Files("out")[0])
		w.collect()
		file, err := ach.NewReader(bytes.NewReader(content)).Read()
		if err == nil {
			err = file.Validate()
		}
		if err != nil {
			t.Fatalf("%v\n%.2000s", err, content)
		}
		lines := len(content) / len("\r\n"+fmt.Sprintf("%94s", ""))
		want(t, "entries, cents, lines and bytes", []int{len(file.Batches[0].GetEntries()), file.Control.TotalCreditEntryDollarAmountInFile, lines, len(content)},
			entries, cents, 10*file.Control.BlockCount, 96*lines)
	}
	want(t, "rejects", w.rejected())
}
