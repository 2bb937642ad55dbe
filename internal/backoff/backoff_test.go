package backoff

import (
	"math"
	"testing"
	"time"
)

func TestDelayDoublesUpToTheMaximum(t *testing.T) {
	policy := Policy{First: time.Second, Max: 5 * time.Second}
	for failures, want := range map[int]float64{1: 1, 2: 2, 3: 4, 4: 5, math.MaxInt: 5} {
		if got := policy.Delay(failures); got.Seconds() != want {
			t.Errorf("after %d failures: %s, want %g s", failures, got, want)
		}
	}
}
