package transform

// Previous returns a Transformer that finishes a file which an earlier release began, or nil.
// See [splitter.Splitter.Previous].
func (t *Transformer) Previous() *Transformer {
	previous := *t
	switch {
	case len(t.options.given()) == 0:
		previous.splitter = t.splitter.Previous()
		if previous.splitter == nil {
			return nil
		}
		previous.fingerprint = previous.splitter.Fingerprint()
	case len(t.split.Context) > 0:
		// Through fields, filters and groups, context values decide which records are events.
		previous.splitter = t.splitter.WithUnscopedContext()
		previous.fingerprint, _ = t.hashOptions("") // New has encoded the same options
	default:
		return nil // the release whose rules differ had none of this package's options
	}
	return &previous
}
