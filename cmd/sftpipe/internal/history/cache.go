package history

import (
	"encoding/gob"
	"errors"
	"os"
	"path/filepath"
)

// blocksWorthSaving is how much must be new in an index for Save to write it. Less is read again in a moment.
const blocksWorthSaving = 10

// Load returns the index that Save wrote to a file, or an empty one if that cannot be read.
func Load(file string) *Index {
	in, err := os.Open(file)
	if err != nil {
		return &Index{}
	}
	defer in.Close()
	var streams map[indexID]*streamIndex
	if gob.NewDecoder(in).Decode(&streams) != nil {
		return &Index{}
	}
	for _, index := range streams {
		for number, b := range index.Blocks {
			if _, err := decompressor.DecodeAll(b.Lines, nil); err != nil {
				index.remove(number)
			}
		}
	}
	return &Index{streams: streams}
}

// Save writes the index to a file that only its owner can read, if enough has been added since Load.
func (x *Index) Save(file string) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	grown := 0
	for _, index := range x.streams {
		grown += index.grown
	}
	if grown < blocksWorthSaving {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	out, err := os.CreateTemp(filepath.Dir(file), "partial-")
	if err != nil {
		return err
	}
	defer os.Remove(out.Name()) // it is gone after the rename
	if err := errors.Join(gob.NewEncoder(out).Encode(x.streams), out.Close()); err != nil {
		return err
	}
	return os.Rename(out.Name(), file)
}
