package option

import (
	"io"
	"os"
)

const maxFileSize = 16 << 20

// ReadFile returns the key or password in the file that an option names, or nil if path is empty.
func ReadFile(name, path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, &Error{Option: name, Err: err}
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	switch {
	case err != nil:
		return nil, &Error{Option: name, Err: err}
	case len(data) == 0:
		return nil, Errorf(name, "%s is empty", path)
	case len(data) > maxFileSize:
		return nil, Errorf(name, "%s is larger than 16 MiB, so it is no key or password", path)
	}
	return data, nil
}
