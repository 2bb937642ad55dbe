package config

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/sftpipe/sftpipe/internal/option"
	"github.com/sftpipe/sftpipe/splitter"
)

// Splitter returns the options for splitting, with the key files read. MaxEventSize is 0 where the broker's limit is
// to apply.
func (s *Source) Splitter() (splitter.Options, error) {
	key, keyErr := option.ReadFile("pgpKeyFile", s.PGPKeyFile)
	signer, signerErr := option.ReadFile("pgpSignerFile", s.PGPSignerFile)
	return splitter.Options{
		FileType:          string(s.FileType),
		Charset:           s.Charset,
		Compression:       string(s.Compression),
		Entries:           s.Entries,
		MaxExpansion:      s.MaxExpansion,
		PGPKey:            key,
		PGPPassphrase:     s.PGPPassphrase.Reveal(),
		PGPSigner:         signer,
		MaxEventSize:      int(s.MaxEventSize),
		MaxDocumentSize:   int64(s.MaxDocumentSize),
		Validate:          s.Validate,
		StopOnException:   s.StopOnException,
		EventDelimiter:    s.EventDelimiter,
		PayloadFormat:     string(s.PayloadFormat),
		IgnoreHeaderLine:  s.IgnoreHeaderLine,
		ParamNames:        s.ParamNames,
		ParamDelimiter:    s.ParamDelimiter,
		Quote:             s.Quote,
		Escape:            s.Escape,
		Comment:           s.Comment,
		SkipLines:         s.SkipLines,
		SkipTrailingLines: s.SkipTrailingLines,
		Sheet:             s.Sheet,
		RecordLength:      s.RecordLength,
		JSONPath:          s.JSONPath,
		XPath:             s.XPath,
		Namespaces:        s.Namespaces,
		Context:           s.Context,
	}, errors.Join(keyErr, signerErr)
}

func (s scope) checkSplitting(source *Source) {
	options, err := source.Splitter()
	_, faults := splitter.New(options)
	s.reportKeyErrors(slices.Concat(each(err), each(faults)))
	s.idle("with fileType: "+options.FileType, options.Unused(options.FileType)...)
}

// reportKeyErrors reports mistakes in options. A key file that cannot be read is only a warning, since it is to stop its
// own workflow and no other.
func (s scope) reportKeyErrors(errs []error) {
	for _, err := range errs {
		name, reason := optionOf(err)
		if _, unreadable := errors.AsType[*fs.PathError](reason); unreadable {
			s.warn(name, "%v; the workflow waits until it can be read", reason)
		} else {
			s.fail(name, "%v", reason)
		}
	}
}

// optionOf takes an error about one option apart.
func optionOf(err error) (name string, reason error) {
	if e, ok := errors.AsType[*option.Error](err); ok {
		return e.Option, e.Err
	}
	return "", err
}
