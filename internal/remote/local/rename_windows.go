package local

import "golang.org/x/sys/windows"

// renameExclusive renames in one step, unless the new name is taken.
func renameExclusive(from, to string) error {
	fromText, err := windows.UTF16PtrFromString(from)
	if err != nil {
		return err
	}
	toText, err := windows.UTF16PtrFromString(to)
	if err != nil {
		return err
	}
	return windows.MoveFileEx(fromText, toText, windows.MOVEFILE_WRITE_THROUGH)
}
