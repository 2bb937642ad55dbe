package state_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheDiagramHasEveryTransition(t *testing.T) {
	text, err := os.ReadFile("../../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	var drawn []string
	for _, edge := range regexp.MustCompile(`(?m)^\s*(\w+|\[\*\]) --> (\w+|\[\*\])`).FindAllStringSubmatch(string(text), -1) {
		drawn = append(drawn, strings.ReplaceAll(edge[1]+" "+edge[2], "[*]", none))
	}
	for _, c := range transitions {
		edge := strings.Fields(describe(c.from))[0] + " " + strings.Fields(c.want)[0]
		if from, to, _ := strings.Cut(edge, " "); from != to && !slices.Contains(drawn, edge) {
			t.Errorf("the diagram lacks %s --> %s, for when %s", from, to, c.name)
		}
	}
}
