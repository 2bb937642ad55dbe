package relay

import (
	"slices"
	"testing"

	"github.com/sftpipe/sftpipe/checkpoint"
)

func TestHeldBack(t *testing.T) {
	type d = checkpoint.SinkDelivery
	failed := []d{{Path: "a", Batch: "1", Marker: "done", First: 5}}
	for delivery, held := range map[d]bool{
		{Path: "b", Batch: "1", First: 1}:                  true,
		{Path: "b", Batch: "2", Marker: "done", First: 9}:  true,
		{Path: "b", Batch: "2", Marker: "other", First: 9}: false,
		{Path: "b", First: 9}:                              false,
		{Path: "a", Batch: "1", Marker: "done", First: 9}:  false,
	} {
		if heldBack(delivery, failed) != held {
			t.Errorf("%+v: want held %t", delivery, held)
		}
	}
}

func TestLatestDropsTheOldest(t *testing.T) {
	if got := latest([]string{"aa", "bb"}, "cc", 5); !slices.Equal(got, []string{"bb", "cc"}) {
		t.Errorf("got %q", got)
	}
}
