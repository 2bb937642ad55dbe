package xlsx

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// maxParts bounds the lists of sheets and of relationships.
const maxParts = 10_000

// Archive is the zip archive that a workbook is.
type Archive interface {
	// Names lists the entries.
	Names() []string
	// Open starts on the entry at an index.
	Open(index int) (io.Reader, error)
	// Expand counts bytes that the workbook stands for without holding them, and fails if they are too many.
	Expand(size int64) error
}

// workbook is what must be known to read the cells of a sheet.
type workbook struct {
	archive Archive
	entries map[string]int // by name in lower case
	sheets  []sheet
	is1904  bool
	formats []numberFormat // by a cell's style
	strings *sharedStrings
}

// sheet is a tab of a workbook.
type sheet struct {
	name, path string
	isHidden   bool
	// hasCells is false for a chart.
	hasCells bool
}

// relationship is a link from one part to another.
type relationship struct {
	// kind is the end of its type, such as "worksheet".
	kind     string
	id, path string
}

// openWorkbook reads all but the sheets, and fills shared.
func openWorkbook(archive Archive, shared *sharedStrings) (*workbook, error) {
	w := &workbook{archive: archive, entries: map[string]int{}, strings: shared}
	for i, name := range archive.Names() {
		w.entries[entryKey(name)] = i
	}
	main, err := w.findMainPart()
	if err != nil {
		return nil, err
	}
	links, err := w.readRelationships(main)
	if err != nil {
		return nil, err
	}
	if err := w.read(main, func(p *part) { w.readSheetList(p, links) }); err != nil {
		return nil, err
	}
	if len(w.sheets) == 0 {
		return nil, &record.Fault{Reason: "the content is an Office document without sheets, not an Excel workbook"}
	}
	folder := path.Dir(main)
	if styles := cmp.Or(pathOfKind(links, "styles"), folder+"/styles.xml"); w.has(styles) {
		if err := w.read(styles, w.readStyles); err != nil {
			return nil, err
		}
	}
	if texts := cmp.Or(pathOfKind(links, "sharedStrings"), folder+"/sharedStrings.xml"); w.has(texts) {
		return w, w.read(texts, shared.read)
	}
	return w, nil
}

// entryKey drops the differences in names that Excel overlooks.
func entryKey(name string) string {
	return strings.ToLower(path.Clean("/" + strings.ReplaceAll(name, `\`, "/")))
}

func (w *workbook) has(name string) bool {
	_, ok := w.entries[entryKey(name)]
	return ok
}

func (w *workbook) open(name string) (*part, error) {
	if !w.has(name) {
		return nil, &record.Fault{Reason: fmt.Sprintf("the workbook is damaged: it lacks the part %q", name)}
	}
	content, err := w.archive.Open(w.entries[entryKey(name)])
	if err != nil {
		return nil, err
	}
	return openPart(content), nil
}

// read shows a part to visit, and checks the rest of it.
func (w *workbook) read(name string, visit func(*part)) error {
	p, err := w.open(name)
	if err != nil {
		return err
	}
	visit(p)
	return p.finish(fmt.Sprintf("the workbook's part %q", name))
}

func (w *workbook) findMainPart() (string, error) {
	const saveAs = "; have it saved as .xlsx"
	main := "xl/workbook.xml"
	if w.has("_rels/.rels") {
		links, err := w.readRelationships("")
		if err != nil {
			return "", err
		}
		main = cmp.Or(pathOfKind(links, "officeDocument"), main)
	}
	switch {
	case strings.HasSuffix(main, ".bin"):
		return "", &record.Fault{Reason: "the workbook is binary (.xlsb), which is not supported" + saveAs}
	case w.has(main):
		return main, nil
	case w.has("mimetype") && w.has("content.xml"):
		return "", &record.Fault{Reason: "the content is an OpenDocument file (.ods), which is not supported" + saveAs}
	}
	return "", &record.Fault{Reason: "the content is a zip archive, but not an Excel workbook; set compression to zip to read its entries"}
}

// readRelationships reads the links of a part, or with "" those of the archive.
func (w *workbook) readRelationships(owner string) ([]relationship, error) {
	folder, base := path.Split(owner)
	var links []relationship
	err := w.read(folder+"_rels/"+base+".rels", func(p *part) {
		p.each("Relationship", func() {
			links = append(links, relationship{
				kind: path.Base(p.attribute("Type")),
				id:   p.attribute("Id"),
				path: w.resolve(folder, p.attribute("Target")),
			})
			if len(links) > maxParts {
				p.fail("it links to more than the limit of %d parts", maxParts)
			}
			p.skip()
		})
	})
	return links, err
}

// resolve turns the target of a link from within a folder into the name of an entry.
func (w *workbook) resolve(folder, target string) string {
	target = strings.ReplaceAll(target, `\`, "/")
	if path.IsAbs(target) {
		folder = ""
	}
	name := strings.TrimPrefix(path.Join(folder, target), "/")
	if unescaped, err := url.PathUnescape(name); err == nil && !w.has(name) {
		return unescaped
	}
	return name
}

func pathOfKind(links []relationship, kind string) string {
	if i := slices.IndexFunc(links, func(l relationship) bool { return l.kind == kind }); i >= 0 {
		return links[i].path
	}
	return ""
}

func (w *workbook) readSheetList(p *part, links []relationship) {
	byID := make(map[string]relationship, len(links))
	for _, link := range links {
		byID[link.id] = link
	}
	for p.child() {
		switch string(p.name()) {
		case "workbookPr":
			w.is1904, _ = strconv.ParseBool(p.attribute("date1904")) // false if it is absent
			p.skip()
		case "sheets":
			p.each("sheet", func() { w.addSheet(p, byID[p.attribute("id")]) })
		default:
			p.skip()
		}
	}
}

func (w *workbook) addSheet(p *part, link relationship) {
	state := p.attribute("state")
	w.sheets = append(w.sheets, sheet{
		name:     string(unescape([]byte(p.attribute("name")))),
		path:     link.path,
		isHidden: state == "hidden" || state == "veryHidden",
		// A visible sheet whose link is missing must not pass for an empty one.
		hasCells: link.kind == "worksheet" || link.kind == "" && state != "veryHidden",
	})
	if len(w.sheets) > maxParts {
		p.fail("it has more than the limit of %d sheets", maxParts)
	}
	p.skip()
}
