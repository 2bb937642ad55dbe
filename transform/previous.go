package transform

// Previous returns a Transformer that finishes a file which an earlier release began, or nil.
// See [splitter.Splitter.Previous]. That release had none of this package's options.
func (t *Transformer) Previous() *Transformer {
	older := t.splitter.Previous()
	if older == nil || len(t.options.given()) > 0 {
		return nil
	}
	previous := *t
	previous.splitter = older
	previous.fingerprint = older.Fingerprint()
	return &previous
}
