package history

import (
	"errors"
	"time"

	"github.com/sftpipe/sftpipe/config"
)

// ParseSince returns the time that is a duration ago. Its error reads on from the option's name.
func ParseSince(text string) (time.Time, error) {
	age, err := config.ParseDuration(text)
	if err != nil || age <= 0 {
		return time.Time{}, errors.New("must be a time like 12h or 7d, above zero")
	}
	return time.Now().Add(-age), nil
}
