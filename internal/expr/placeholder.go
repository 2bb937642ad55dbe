package expr

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/sftpipe/sftpipe/internal/xpath"
)

// field says what a part of a template stands for.
type field uint8

const (
	literal field = iota
	fileName
	fileOnlyName
	fileExt
	fileParent
	filePath
	fileDir
	fileSize
	fileModified
	dateNow
	dateFile
	dateWindow
	workflow
	index
	subject
	header
	context
	jsonField
	xmlField
	delivery
	record
)

var kindOf = [...]Kinds{
	fileName: FileName, fileOnlyName: FileName, fileExt: FileName, fileParent: FileName, filePath: FileName, fileDir: FileName,
	fileSize: FileStat, fileModified: FileStat, dateFile: FileStat, dateNow: Now, dateWindow: Window,
	workflow: Workflow, index: Index, subject: Subject, header: Header, context: Context,
	jsonField: Payload, xmlField: Payload, delivery: Delivery, record: Record,
}

// cut says at which dot of a name its extension starts.
type cut uint8

const (
	noDot cut = iota
	firstDot
	lastDot
)

// part is literal text or one placeholder.
type part struct {
	field field
	text  string // as written
	arg   string // the name of a header or context value, or a path into the payload
	cut   cut
	depth int
	date  *date
	xpath *xpath.Query
}

var named = map[string]part{
	"file:name":                  {field: fileName},
	"file:name.noext":            {field: fileName, cut: firstDot},
	"file:name.noext.single":     {field: fileName, cut: lastDot},
	"file:onlyname":              {field: fileOnlyName},
	"file:onlyname.noext":        {field: fileOnlyName, cut: firstDot},
	"file:onlyname.noext.single": {field: fileOnlyName, cut: lastDot},
	"file:ext":                   {field: fileExt, cut: firstDot},
	"file:name.ext":              {field: fileExt, cut: firstDot},
	"file:name.ext.single":       {field: fileExt, cut: lastDot},
	"file:parent":                {field: fileParent},
	"file:path":                  {field: filePath},
	"file:size":                  {field: fileSize},
	"file:length":                {field: fileSize},
	"file:modified":              {field: fileModified},
	"workflow":                   {field: workflow},
	"index":                      {field: index},
	"subject":                    {field: subject},
	"delivery":                   {field: delivery},
	"record":                     {field: record},
	RecordType:                   {field: context, arg: RecordType},
}

// RecordType is the name under which ${recordType} asks Env.Context for its value.
const RecordType = "recordType"

var lookups = map[string]field{"header": header, "headers": header, "context": context, "json": jsonField, "xml": xmlField}

// parsePlaceholder reads what stands between the braces.
func parsePlaceholder(body string) (part, error) {
	body = strings.TrimSpace(body)
	if p, ok := named[body]; ok {
		return p, nil
	}
	if strings.Contains(body, "${") || strings.Contains(body, "$#{") {
		return part{}, errors.New("a placeholder cannot hold another")
	}
	head, arg, _ := strings.Cut(body, ".")
	if f, ok := lookups[head]; ok {
		if arg == "" {
			return part{}, fmt.Errorf("a name must follow, as in ${%s.id}", head)
		}
		if f == jsonField && (strings.HasPrefix(arg, "$.") || strings.Contains(arg, "[0]")) {
			return part{}, errors.New("this takes a gjson path, not JSONPath: write it like ${json.items.0.id}")
		}
		if f == xmlField {
			query, err := xpath.Compile(arg, nil)
			return part{field: f, arg: arg, xpath: query}, err
		}
		return part{field: f, arg: arg}, nil
	}
	if head == "file:dir" {
		depth, err := strconv.Atoi(arg)
		if err != nil || depth < 1 {
			return part{}, errors.New("folders count from 1, as in ${file:dir.1}")
		}
		return part{field: fileDir, depth: depth}, nil
	}
	head, arg, _ = strings.Cut(body, ":")
	switch head {
	case "date", "date-with-timezone":
		return parseDate(arg, head != "date")
	case "file":
		return part{}, fmt.Errorf("unknown placeholder %q; after file: come name, name.noext, name.noext.single, onlyname, "+
			"onlyname.noext, onlyname.noext.single, ext, name.ext.single, parent, path, dir.1, size and modified", body)
	}
	return part{}, fmt.Errorf("unknown placeholder %q; there are file:…, date:…, workflow, index, subject, "+
		"delivery, record, recordType, header.…, context.…, json.… and xml.…", body)
}

// append adds the part's value, unchanged.
func (p *part) append(dst []byte, env *Env) []byte {
	switch p.field {
	case literal:
		return append(dst, p.text...)
	case fileSize:
		return strconv.AppendInt(dst, env.Size, 10)
	case fileModified:
		return strconv.AppendInt(dst, env.Modified.UnixMilli(), 10)
	case index:
		return appendPadded(dst, env.Index, 6)
	case record:
		return strconv.AppendInt(dst, env.Record, 10)
	case dateNow:
		return p.date.append(dst, env.Now, env.Location)
	case dateFile:
		return p.date.append(dst, env.Modified, env.Location)
	case dateWindow:
		return p.date.append(dst, env.Window, env.Location)
	case fileParent:
		folder, _ := splitName(env.Name)
		return appendBelow(dst, env.Dir, strings.TrimSuffix(folder, "/"))
	case filePath:
		return appendBelow(dst, env.Dir, env.Name)
	}
	return append(dst, p.lookUp(env)...)
}

// lookUp returns a value that exists as text already. It may share memory with env.Payload.
func (p *part) lookUp(env *Env) string {
	switch p.field {
	case fileName:
		return env.Name[:extensionAt(env.Name, p.cut)]
	case fileOnlyName:
		_, base := splitName(env.Name)
		return base[:extensionAt(base, p.cut)]
	case fileExt:
		return strings.TrimPrefix(env.Name[extensionAt(env.Name, p.cut):], ".")
	case fileDir:
		return folderAt(env.Name, p.depth)
	case workflow:
		return env.Workflow
	case subject:
		return env.Subject
	case delivery:
		return env.Delivery
	case xmlField:
		return env.xmlValue(p.xpath)
	case header:
		if env.Header != nil {
			return env.Header(p.arg)
		}
	case context:
		if env.Context != nil {
			return env.Context(p.arg)
		}
	case jsonField:
		// gjson.GetBytes would copy the result, which the caller is about to copy anyway.
		value := gjson.Get(unsafe.String(unsafe.SliceData(env.Payload), len(env.Payload)), p.arg)
		if value.Type == gjson.String || value.Type == gjson.Null {
			return value.Str
		}
		return value.Raw // String would round a number
	}
	return ""
}

// splitName returns the folder, with its final slash, and the base name.
func splitName(name string) (folder, base string) {
	i := strings.LastIndexByte(name, '/') + 1
	return name[:i], name[i:]
}

// extensionAt returns the index of the dot that starts the extension, or len(name). Dots in folders do not count, nor
// do those that a hidden name starts with.
func extensionAt(name string, c cut) int {
	_, base := splitName(name)
	base = strings.TrimLeft(base, ".")
	i := -1
	switch c {
	case firstDot:
		i = strings.IndexByte(base, '.')
	case lastDot:
		i = strings.LastIndexByte(base, '.')
	}
	if i < 0 {
		return len(name)
	}
	return len(name) - len(base) + i
}

func folderAt(name string, depth int) string {
	for ; ; depth-- {
		folder, rest, ok := strings.Cut(name, "/")
		if !ok {
			return ""
		}
		if depth == 1 {
			return folder
		}
		name = rest
	}
}

func appendBelow(dst []byte, dir, name string) []byte {
	switch {
	case dir == "" && name == "":
		return append(dst, '.')
	case name == "":
		return append(dst, dir...)
	case dir == "" || dir == ".":
		return append(dst, name...)
	}
	dst = append(dst, strings.TrimSuffix(dir, "/")...)
	return append(append(dst, '/'), name...)
}

func appendPadded(dst []byte, n int64, width int) []byte {
	var buf [20]byte
	digits := strconv.AppendInt(buf[:0], n, 10)
	for i := len(digits); i < width && n >= 0; i++ {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}
