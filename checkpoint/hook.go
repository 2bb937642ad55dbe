package checkpoint

import "time"

// Hook is how far the notices have been sent to one webhook or mail address.
type Hook struct {
	// After is the sequence in the stream of notices up to which all have been sent or skipped.
	After uint64 `json:"after"`
	// Time is when the latest of those was stored, if that is known.
	Time time.Time `json:"time,omitzero"`
}

const hookPrefix = "notify_"

// HookName names a hook's record and lease without giving its URL away. No workflow can have such a name.
func HookName(url string) string { return hookPrefix + digest(url) }

// Hook returns the cell of a hook's record.
func (s *Store) Hook(name string) *Cell[Hook] { return &Cell[Hook]{store: s, key: "hook." + name} }
