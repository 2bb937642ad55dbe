package splitter

import (
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/internal/codec"
	"github.com/sftpipe/sftpipe/internal/terminal"
	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

const (
	maxEntries = 10_000
	// maxDirectory bounds the names of an archive's entries, which are in memory before they can be counted.
	maxDirectory = 8 << 20
)

var errManyEntries = &record.Fault{Reason: fmt.Sprintf("the archive lists more than the limit of 10,000 entries, or %d MiB of their names", maxDirectory>>20)}

// container is a zip or tar archive.
type container interface {
	// names lists the files, in the archive's order.
	names() []string
	// open starts on the file at an index, which is above that of the last call.
	open(index int) (io.Reader, error)
}

// archive is the entries of a container that are still to be read.
type archive struct {
	container
	selected []int
}

// openArchive lists the entries of the spooled file, and selects those that are to be split.
func (r *Reader) openArchive() error {
	open := r.openTar
	if r.layers.Compression == codec.Zip {
		open = r.openZip
	}
	files, err := open()
	if err != nil {
		return err
	}
	globs := r.splitter.options.Entries
	r.archive = &archive{container: files}
	var visible, unselected []string
	for i, name := range files.names() {
		if isHidden(name) {
			continue
		}
		visible = append(visible, name)
		if len(globs) == 0 || matchesAny(globs, name) {
			r.archive.selected = append(r.archive.selected, i)
		} else {
			unselected = append(unselected, name)
		}
	}
	r.summary.Unselected = len(files.names()) > 0 && len(visible) == 0
	switch {
	case len(unselected) > 0 && len(r.archive.selected) == 0:
		return &record.Fault{Reason: "entries selects nothing from the archive, which has " + listNames(visible)}
	case len(unselected) > 0:
		r.notes.Add("entries does not select " + listNames(unselected))
	case len(globs) == 0 && r.splitter.version != version1:
		return r.refuseMixture(visible)
	}
	return nil
}

// isHidden is true of a dot file, of all in a dot folder, and of what macOS adds.
func isHidden(name string) bool {
	parts := strings.FieldsFunc(name, func(r rune) bool { return r == '/' || r == '\\' })
	return slices.ContainsFunc(parts, func(part string) bool {
		return part == "__MACOSX" || part[0] == '.' && part != "." && part != ".."
	})
}

// matchesAny ignores letter case. A glob without a slash matches a name in any folder.
func matchesAny(globs []string, name string) bool {
	name = path.Clean(strings.ToLower(strings.ReplaceAll(name, `\`, "/")))
	return slices.ContainsFunc(globs, func(glob string) bool {
		subject := name
		if !strings.Contains(glob, "/") {
			subject = path.Base(name)
		}
		matched, _ := path.Match(strings.ToLower(glob), subject) // New has checked the glob
		return matched
	})
}

// What comes with data files and is not one, where no entry has the extension of a format.
var (
	documentExtensions = []string{".pdf", ".doc", ".docx", ".rtf", ".md", ".htm", ".html", ".png", ".jpg", ".xsd", ".md5", ".sha256", ".sig"}
	documentNames      = []string{"readme", "read_me", "license", "licence", "liesmich", "changelog", "manifest"}
)

// refuseMixture fails an archive that has data files and others, since splitting the others would give wrong events.
func (r *Reader) refuseMixture(names []string) error {
	var data, unknown, documents []string
	for _, name := range names {
		extension := extensionOf(codec.LayersToRead(name))
		base := strings.ToLower(path.Base(name))
		switch {
		case formatOfExtension(extension) != nil:
			data = append(data, name)
		case slices.Contains(documentExtensions, extension), slices.Contains(documentNames, strings.TrimSuffix(base, extension)):
			documents = append(documents, name)
		case extension == "" && formatOfExtension(extensionOf(r.layers)) != nil:
			data = append(data, name)
		default:
			unknown = append(unknown, name)
		}
	}
	if len(data) == 0 {
		data, unknown = unknown, nil
	}
	others := slices.Concat(unknown, documents)
	if len(data) == 0 || len(others) == 0 {
		return nil
	}
	return &record.Fault{Reason: fmt.Sprintf("the archive has data files (%s) and others (%s); set entries to those that are to be split, such as %q, or to \"*\" for all",
		listNames(data), listNames(others), "*"+path.Ext(data[0]))}
}

func listNames(names []string) string {
	const most = 10
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, fmt.Sprintf("%.100s", terminal.Line(name)))
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(shown, ", ")
}

// openEntry starts on the next entry, or returns io.EOF.
func (r *Reader) openEntry() error {
	a := r.archive
	if len(a.selected) == 0 {
		return io.EOF
	}
	index := a.selected[0]
	a.selected = a.selected[1:]
	name := a.names()[index]
	r.document.entry = name
	r.notes.Prefix = fmt.Sprintf("%.100s: ", terminal.Line(name))
	layers := codec.LayersToRead(name)
	if formatOfExtension(extensionOf(layers)) == nil && formatOfExtension(extensionOf(r.layers)) != nil {
		layers.Base = r.layers.Base // orders.json.zip says what an entry called data does not
	}
	if layers.IsArchive() || layers.PGP && !layers.Armored {
		return &record.Fault{Reason: "an archive or a PGP file within an archive is not supported"}
	}
	content, err := a.open(index)
	if err != nil {
		return err
	}
	return r.openDocument(layers, content)
}
