package config

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Size is a number of bytes.
type Size int64

var (
	sizeForm  = regexp.MustCompile(`^(\d{1,19}(?:\.\d{1,9})?) ?([a-z]*)$`)
	sizeUnits = map[string]int64{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
	}
	timeUnits = map[string]time.Duration{
		"NANOSECONDS": time.Nanosecond, "MICROSECONDS": time.Microsecond, "MILLISECONDS": time.Millisecond,
		"SECONDS": time.Second, "MINUTES": time.Minute, "HOURS": time.Hour, "DAYS": 24 * time.Hour,
	}
	daysForm = regexp.MustCompile(`^(\d{1,5})d(.*)$`)
)

// UnmarshalText implements encoding.TextUnmarshaler, for "2MiB", "1.5 GB" or "4096".
func (s *Size) UnmarshalText(text []byte) error {
	if m := sizeForm.FindStringSubmatch(strings.ToLower(string(text))); m != nil && sizeUnits[m[2]] != 0 {
		n, _ := new(big.Rat).SetString(m[1])
		n.Mul(n, big.NewRat(sizeUnits[m[2]], 1))
		if bytes := new(big.Int).Quo(n.Num(), n.Denom()); bytes.IsInt64() && (n.IsInt() || sizeUnits[m[2]] > 1) {
			*s = Size(bytes.Int64())
			return nil
		}
	}
	return fmt.Errorf("%.40q is no size: write a number of bytes, or one with KiB, MiB, GiB, kB, MB or GB", text)
}

// String returns the size exactly, in the largest binary unit that divides it.
func (s Size) String() string {
	for i, unit := range []string{"TiB", "GiB", "MiB", "KiB"} {
		if shift := 40 - 10*i; s != 0 && s%(1<<shift) == 0 {
			return strconv.FormatInt(int64(s>>shift), 10) + unit
		}
	}
	return strconv.FormatInt(int64(s), 10) + "B"
}

// ParseDuration reads a duration as an option takes it.
func ParseDuration(text string) (time.Duration, error) { return parseDuration(text, time.Millisecond) }

// parseDuration reads "5s", "1d12h", or a bare number of unit.
func parseDuration(text string, unit time.Duration) (time.Duration, error) {
	if n, err := strconv.ParseUint(text, 10, 63); err == nil && int64(n) <= math.MaxInt64/int64(unit) {
		return time.Duration(n) * unit, nil
	}
	days, rest := 0, strings.ReplaceAll(text, " ", "")
	if m := daysForm.FindStringSubmatch(rest); m != nil {
		days, _ = strconv.Atoi(m[1])
		rest = "0h" + m[2]
	}
	d, err := time.ParseDuration(rest)
	if total := d + time.Duration(days)*24*time.Hour; err == nil && d >= 0 && total >= 0 {
		return total, nil
	}
	return 0, fmt.Errorf("%.40q is no duration: write it like 500ms, 5s, 2m, 1h30m or 7d, or as a number of milliseconds", text)
}
