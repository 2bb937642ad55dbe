//go:build !linux && !darwin && !windows

package local

import "errors"

// renameExclusive renames in one step, unless the new name is taken.
func renameExclusive(_, _ string) error {
	return errors.ErrUnsupported
}
