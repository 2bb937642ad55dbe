package xlsx

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sftpipe/sftpipe/splitter/internal/record"
)

// sheetNamed finds a sheet by its name, or else by its number from 1.
func (w *workbook) sheetNamed(name string) (*sheet, error) {
	index := slices.IndexFunc(w.sheets, func(s sheet) bool { return s.name == name })
	if index < 0 {
		index = slices.IndexFunc(w.sheets, func(s sheet) bool {
			return strings.EqualFold(strings.TrimSpace(s.name), strings.TrimSpace(name))
		})
	}
	if number, err := strconv.Atoi(name); index < 0 && err == nil && number <= len(w.sheets) {
		index = number - 1
	}
	switch {
	case index < 0:
		return nil, w.askForSheet(fmt.Sprintf("the workbook has no sheet %q", name))
	case !w.sheets[index].hasCells:
		return nil, w.askForSheet(fmt.Sprintf("the sheet %q is a chart or a macro, not a table", w.sheets[index].name))
	}
	return &w.sheets[index], nil
}

// onlySheet finds the one visible sheet with content. It returns nil if the whole workbook is empty.
func (w *workbook) onlySheet() (*sheet, error) {
	visible, err := w.sheetsWithContent(false)
	switch {
	case err != nil:
		return nil, err
	case len(visible) == 1:
		return visible[0], nil
	case len(visible) > 1:
		return nil, w.askForSheet("the workbook has several sheets with content")
	}
	hidden, err := w.sheetsWithContent(true)
	if len(hidden) > 0 {
		return nil, w.askForSheet("only hidden sheets of the workbook have content")
	}
	return nil, err
}

// sheetsWithContent returns up to two of the hidden or of the visible sheets that have a value.
func (w *workbook) sheetsWithContent(hidden bool) ([]*sheet, error) {
	var found []*sheet
	for i := 0; i < len(w.sheets) && len(found) < 2; i++ {
		s := &w.sheets[i]
		if s.isHidden != hidden || !s.hasCells {
			continue
		}
		err := w.readSheet(s, func(*sparseRow) bool {
			found = append(found, s)
			return false
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (w *workbook) askForSheet(problem string) *record.Fault {
	const most = 30
	var list []string
	for i, s := range w.sheets[:min(len(w.sheets), most)] {
		item := fmt.Sprintf("%d %.40q", i+1, s.name)
		if s.isHidden {
			item += " (hidden)"
		}
		list = append(list, item)
	}
	if len(w.sheets) > most {
		list = append(list, fmt.Sprintf("and %d more", len(w.sheets)-most))
	}
	return &record.Fault{Reason: problem + "; set sheet to the name or number of one of these: " + strings.Join(list, ", ")}
}
