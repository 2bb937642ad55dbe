package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func folderOf(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestAFolderIsMerged(t *testing.T) {
	c, err := Load(folderOf(t, map[string]string{
		"a.yaml":     "x-login: 1\nnats: {url: n}\nsinks:\nsources: {a: {url: 'sftp://u:p@h/a'}}",
		"b.yml":      "x-login: 2\nnats: {url: n, user: u}\nsources: {b: {url: 'sftp://u:p@h/b'}}\nsinks: {c: {url: 'sftp://u:p@h/', subject: c}}",
		"empty.yaml": "", ".b.yaml": "[", "b.yaml.bak": "[",
	}), nil)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, append(c.Names(), c.NATS.User), []string{"a", "b", "c", "u"})
}

func TestWhatTwoFilesDefineDifferentlyIsAMistake(t *testing.T) {
	_, err := Load(folderOf(t, map[string]string{
		"a.yaml": "nats: {url: n}\nsources: {a: {url: 'sftp://u:p@h/a'}}",
		"b.yaml": "nats: {url: m}\nsources: {a: {url: 'sftp://u:p@h/b'}}",
	}), nil)
	got := problems(t, err)
	if len(got) != 2 || !strings.Contains(got[0], "b.yaml:1: nats.url: is given twice") || !strings.HasSuffix(got[1], "a.yaml:2") {
		t.Errorf("got %q", got)
	}
}

func TestOnlyAChangeOfOptionsMakesAnotherWorkflow(t *testing.T) {
	before := parse(t, source("delay: 1s\nrecursive: true"))
	if !before.SameWorkflow(parse(t, "# a comment\n"+source("recursive: true\ndelay: '1s'")), "orders") {
		t.Error("the layout counts")
	}
	after := parse(t, source("delay: 1s\nrecursive: true"), "SFTPIPE_SOURCES_ORDERS_DELAY=2s")
	if before.SameWorkflow(after, "orders") || !before.SameSection(after, "nats") {
		t.Error("a changed option is not told from an unchanged section")
	}
}
