//go:build unix

package recipes

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	fencedCode  = regexp.MustCompile("(?ms)^```.*?^```")
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	headingLine = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func prose(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	check(t, err)
	return fencedCode.ReplaceAllString(string(text), "")
}

// anchors returns the anchors that GitHub gives a page's headings.
func anchors(t *testing.T, page string) (names []string) {
	t.Helper()
	for _, heading := range headingLine.FindAllStringSubmatch(prose(t, page), -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

func TestEveryLinkResolvesAndEveryPageIsLinked(t *testing.T) {
	var pages []string
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/guides/*.md"} {
		found, err := filepath.Glob(filepath.Join(moduleRoot, pattern))
		check(t, err)
		if len(found) == 0 {
			t.Fatalf("no page matches %s", pattern)
		}
		pages = append(pages, found...)
	}
	linked := map[string]bool{filepath.Join(moduleRoot, "README.md"): true}
	for _, page := range pages {
		for _, found := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(prose(t, page), ""), -1) {
			if strings.Contains(found[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(found[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
				linked[target] = true
			}
			_, err := os.Stat(target)
			if err != nil || anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s links to %s, which does not exist", page, found[1])
			}
		}
	}
	for _, page := range pages {
		if !linked[page] && strings.Contains(page, "docs") {
			t.Errorf("no page links to %s", page)
		}
	}
}
