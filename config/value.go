package config

import (
	"encoding"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// valueReader turns text into the value of one option.
type valueReader struct {
	keyedField
	unit time.Duration // of a bare number
}

var (
	booleans = map[string]bool{"true": true, "yes": true, "on": true, "1": true, "false": false, "no": false, "off": false, "0": false}
	// TRACE and OFF are Camel's.
	levels = map[string]slog.Level{
		"trace": slog.LevelDebug, "debug": slog.LevelDebug, "info": slog.LevelInfo,
		"warn": slog.LevelWarn, "warning": slog.LevelWarn, "error": slog.LevelError,
	}
)

// levelOff is below every level that the log can be set to.
const levelOff = slog.LevelDebug - 4

func (r valueReader) read(v reflect.Value, text string) error {
	if _, secret := v.Interface().(Secret); !secret && !r.is("exact") {
		text = strings.TrimSpace(text)
	}
	value := reflect.New(v.Type())
	if err := r.parse(value, text); err != nil {
		return err
	}
	for _, limit := range []struct{ tag, words string }{{"min", "at least"}, {"max", "at most"}} {
		if text := r.Tag.Get(limit.tag); text != "" {
			bound := reflect.New(v.Type())
			if err := r.parse(bound, text); err != nil {
				return err
			}
			if got, want := value.Elem().Int(), bound.Elem().Int(); got != want && got < want == (limit.tag == "min") {
				return fmt.Errorf("must be %s %s", limit.words, text)
			}
		}
	}
	v.Set(value.Elem())
	return nil
}

func (r valueReader) parse(pointer reflect.Value, text string) (err error) {
	var ok bool
	switch p := pointer.Interface().(type) {
	case *bool:
		if *p, ok = booleans[strings.ToLower(text)]; !ok {
			err = fmt.Errorf("%.40q is neither true nor false", text)
		}
	case *int, *int64:
		n, err := strconv.ParseUint(text, 10, pointer.Elem().Type().Bits()-1)
		if err != nil {
			return fmt.Errorf("%.40q is not a whole number of 0 or more", text)
		}
		pointer.Elem().SetInt(int64(n))
	case **bool, **int: // nil while the option is not set
		pointer.Elem().Set(reflect.New(pointer.Elem().Type().Elem()))
		return r.parse(pointer.Elem(), text)
	case *time.Duration:
		*p, err = parseDuration(text, r.unit)
	case *fs.FileMode:
		n, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 32)
		if err != nil || n == 0 || n > 0o777 {
			return fmt.Errorf("%.40q is not an octal mode from 001 to 777, such as 640", text)
		}
		*p = fs.FileMode(n)
	case *slog.Level:
		if strings.EqualFold(text, "off") && r.key != "level" {
			*p = levelOff
		} else if *p, ok = levels[strings.ToLower(text)]; !ok {
			err = fmt.Errorf("%.40q is not one of debug, info, warn and error", text)
		}
	case **time.Location:
		if *p, err = time.LoadLocation(text); err != nil {
			err = fmt.Errorf("unknown time zone %.40q: write it like Europe/Zurich or UTC", text)
		}
	case **regexp.Regexp:
		*p, err = parseNamePattern(text)
	case encoding.TextUnmarshaler:
		err = p.UnmarshalText([]byte(text))
	default:
		text, err = r.parseText(text)
		pointer.Elem().SetString(text)
	}
	return err
}

// parseNamePattern returns a regular expression that matches whole names, in any letter case.
func parseNamePattern(text string) (*regexp.Regexp, error) {
	if _, err := regexp.Compile(text); err != nil {
		hint := "this is RE2 syntax, which has no look-around or back-references"
		if strings.HasPrefix(text, "*") {
			hint = "for a pattern such as *.csv use antInclude or antExclude"
		}
		return nil, fmt.Errorf("%w; %s", err, hint)
	}
	return regexp.Compile(`(?is)^(?:` + text + `)$`)
}

func (r valueReader) parseText(text string) (string, error) {
	if rest, ok := strings.CutPrefix(text, "~/"); ok && r.is("local") {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	// An error about a missing file would show the key.
	if r.is("local") && (strings.Contains(text, "\n") || strings.HasPrefix(text, "-----")) {
		return "", errors.New("takes the name of a file, not its content")
	}
	choices := strings.Fields(r.Tag.Get("oneof"))
	if len(choices) == 0 {
		return text, nil
	}
	if yes, ok := booleans[strings.ToLower(text)]; ok && r.Type == reflect.TypeFor[HostKeyChecking]() {
		text = map[bool]string{true: "yes", false: "no"}[yes]
	}
	for _, choice := range choices {
		if strings.EqualFold(text, choice) {
			return choice, nil
		}
	}
	return "", fmt.Errorf("%.40q is not one of %s", text, strings.Join(choices, ", "))
}
