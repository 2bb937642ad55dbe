package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sftpipe/sftpipe/internal/yamltree"
)

// Files lists the files of a configuration: path itself or, if that is a folder, its .yaml and .yml files by name.
func Files(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return []string{path}, nil // opening it reports the error
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		if IsFileName(entry.Name()) {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("the folder %s has no .yaml file", path)
	}
	return files, nil
}

// IsFileName reports whether a file of this name in a configuration's folder is read.
func IsFileName(name string) bool {
	extension := strings.ToLower(filepath.Ext(name))
	return !strings.HasPrefix(name, ".") && (extension == ".yaml" || extension == ".yml")
}

// merge adds the sections of another file. What two files define differently stays in twice, and the decoder reports it.
func (s *setting) merge(sections []*setting) {
	for _, section := range sections {
		earlier := s.get(section.key)
		switch {
		case strings.HasPrefix(section.key, "x-"), earlier != nil && section.unset():
		case earlier != nil && earlier.unset():
			*earlier = *section
		case earlier == nil || earlier.kind != section.kind || section.kind == yamltree.Scalar:
			s.children = append(s.children, section)
		default:
			for _, entry := range section.children {
				if !slices.ContainsFunc(earlier.children, entry.equal) {
					earlier.children = append(earlier.children, entry)
				}
			}
		}
	}
}

func (s *setting) equal(other *setting) bool {
	return s.key == other.key && s.text == other.text && slices.EqualFunc(s.children, other.children, (*setting).equal)
}
