package sftp

import (
	"crypto/ed25519"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// knownHostsFile is the path of a file in OpenSSH's format.
type knownHostsFile string

// knownHostsEdit keeps workflows that share a file from losing each other's lines.
var knownHostsEdit sync.Mutex

// knownHost is what a file says of one address.
type knownHost struct {
	keys      []ssh.PublicKey
	lines     []int // the index of each key's line
	authority bool  // a certificate authority vouches for it
	verify    func(ssh.PublicKey) error
}

func (k knownHost) accepts(key ssh.PublicKey) bool { return k.verify != nil && k.verify(key) == nil }

func (k knownHost) revokes(key ssh.PublicKey) bool {
	if k.verify == nil {
		return false
	}
	_, revoked := errors.AsType[*knownhosts.RevokedError](k.verify(plainKey(key)))
	return revoked
}

func (f knownHostsFile) lookUp(addr string) (knownHost, error) {
	lines, err := f.lines()
	if err != nil {
		return knownHost{}, err
	}
	callback, err := knownhosts.New(string(f))
	if err != nil {
		return knownHost{}, err
	}
	// OpenSSH writes and hashes host names in lower case.
	k := knownHost{verify: func(key ssh.PublicKey) error { return callback(strings.ToLower(addr), &net.TCPAddr{}, key) }}
	// The library lists a host's keys only in its refusal of another key.
	unknown, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		return knownHost{}, err
	}
	if mismatch, ok := errors.AsType[*knownhosts.KeyError](k.verify(unknown)); ok {
		for _, known := range mismatch.Want {
			if known.Line > len(lines) {
				return knownHost{}, errors.New(string(f) + " changed while it was read")
			}
			if strings.HasPrefix(strings.TrimSpace(lines[known.Line-1]), "@cert-authority") {
				k.authority = true
				continue
			}
			k.keys = append(k.keys, known.Key)
			k.lines = append(k.lines, known.Line-1)
		}
	}
	return k, nil
}

func (f knownHostsFile) lines() ([]string, error) {
	text, err := os.ReadFile(string(f))
	return slices.Collect(strings.Lines(string(text))), err
}

// replace makes key the one for addr. Other hosts keep their keys, also those that share a line or a pattern with it.
func (f knownHostsFile) replace(addr string, key ssh.PublicKey) error {
	knownHostsEdit.Lock()
	defer knownHostsEdit.Unlock()
	known, err := f.lookUp(addr)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	lines, err := f.lines()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	name := knownhosts.Normalize(strings.ToLower(addr))
	written := name
	for _, i := range known.lines {
		if i >= len(lines) {
			return errors.New(string(f) + " changed while it was read")
		}
		hosts := strings.Fields(lines[i])[0]
		others := slices.DeleteFunc(strings.Split(hosts, ","), func(host string) bool { return host == name })
		if strings.ContainsAny(hosts, "*?") {
			others = append(others, "!"+name)
		}
		switch {
		case strings.HasPrefix(hosts, "|"):
			lines[i] = ""
			written = knownhosts.HashHostname(name)
		case len(others) == 0:
			lines[i] = ""
		default:
			lines[i] = strings.Replace(lines[i], hosts, strings.Join(others, ","), 1)
		}
	}
	text := strings.Join(lines, "")
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return f.write(text + written + " " + string(ssh.MarshalAuthorizedKey(key)))
}

// write swaps the file in whole, so that a crash or a reader never finds it empty, which would trust any key.
func (f knownHostsFile) write(text string) error {
	path, mode := string(f), fs.FileMode(0o600)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	next, err := os.CreateTemp(filepath.Dir(path), ".known_hosts")
	if err != nil {
		return err
	}
	defer os.Remove(next.Name())
	_, err = next.WriteString(text)
	if err := errors.Join(err, next.Chmod(mode), next.Sync(), next.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), path)
}
