// Package plural words a number of things for people.
package plural

import "fmt"

// Count returns "1 file" or "2 files".
func Count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
