package main

import (
	"fmt"
	"io"
	"os"

	"github.com/sftpipe/sftpipe/internal/spool"
	"github.com/sftpipe/sftpipe/splitter"
	"github.com/sftpipe/sftpipe/transform"
)

// printSuggestion serves split --suggest, which reads the file more than once.
func printSuggestion(options splitter.Options, name string, file *os.File) error {
	var sample io.ReadSeeker = file
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		copied := spool.New(1 << 20)
		defer copied.Close()
		if _, err := io.Copy(copied, file); err != nil {
			return err
		}
		sample = copied.Reader()
	}
	yaml, err := transform.Suggest(options, name, sample)
	if err != nil {
		return err
	}
	_, err = fmt.Print(yaml)
	return err
}
