package checkpoint

import "context"

// hostKey is the public key that a server showed first, in the wire format of SSH.
type hostKey struct {
	Address string `json:"address"`
	Key     []byte `json:"key"`
}

func hostKeyKey(address string) string { return "hostkey." + digest(address) }

// Pinned returns the host key pinned for a server, or nil.
func (s *Store) Pinned(ctx context.Context, address string) ([]byte, error) {
	pin, _, err := read[hostKey](ctx, s, hostKeyKey(address))
	return pin.Key, err
}

// Pin stores a server's host key, in place of any other.
func (s *Store) Pin(ctx context.Context, address string, key []byte) error {
	_, revision, err := read[hostKey](ctx, s, hostKeyKey(address))
	if err != nil {
		return err
	}
	if _, err = write(ctx, s, hostKeyKey(address), hostKey{address, key}, revision); err != nil {
		// Workflows that share a server meet it at the same moment.
		if now, _ := s.Pinned(ctx, address); string(now) == string(key) {
			return nil
		}
	}
	return err
}
