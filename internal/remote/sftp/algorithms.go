package sftp

import (
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sftpipe/sftpipe/internal/terminal"
)

// algorithms resolves the five lists. The library silently drops a name that it does not know.
func (o Options) algorithms(f *findings) ssh.Algorithms {
	secure, weak := ssh.SupportedAlgorithms(), ssh.InsecureAlgorithms()
	// Ed25519 first, as OpenSSH has it, so that the fingerprint shown is the one that ssh shows.
	secure.HostKeys = preferring(secure.HostKeys, func(name string) bool { return name == ssh.KeyAlgoED25519 })
	weak.KeyExchanges = append(weak.KeyExchanges, "curve25519-sha256@libssh.org") // an alias that the library leaves unlisted
	return ssh.Algorithms{
		// The library's order begins with AES-GCM, the fastest where the processor has AES.
		Ciphers:      choose(f, "ciphers", o.Ciphers, secure.Ciphers, weak.Ciphers),
		KeyExchanges: choose(f, "keyExchangeProtocols", o.KeyExchangeProtocols, secure.KeyExchanges, weak.KeyExchanges),
		MACs:         choose(f, "macs", o.MACs, secure.MACs, weak.MACs),
		HostKeys:     choose(f, "serverHostKeys", o.ServerHostKeys, secure.HostKeys, weak.HostKeys),
		PublicKeyAuths: choose(f, "publicKeyAcceptedAlgorithms", o.PublicKeyAcceptedAlgorithms,
			secure.PublicKeyAuths, weak.PublicKeyAuths),
	}
}

func choose(f *findings, option string, named, secure, weak []string) []string {
	if len(named) == 0 {
		return secure
	}
	available := slices.Concat(secure, weak)
	var chosen []string
	for _, name := range named {
		name = strings.TrimSpace(name)
		if slices.Contains(available, name) {
			chosen = append(chosen, name)
		} else {
			f.warn(option, "%s is not supported and is skipped", terminal.Line(name))
		}
	}
	if len(chosen) == 0 {
		f.fail(option, "none of %s is supported; choose from %s", terminal.Line(strings.Join(named, ", ")), strings.Join(available, ", "))
	}
	return chosen
}

// preferring moves the wanted names to the front and keeps the order otherwise.
func preferring(names []string, wanted func(string) bool) []string {
	var front, back []string
	for _, name := range names {
		if wanted(name) {
			front = append(front, name)
		} else {
			back = append(back, name)
		}
	}
	return append(front, back...)
}

// keyType returns the type of key that signs with an algorithm. Only RSA has several algorithms.
func keyType(algorithm string) string {
	if algorithm == ssh.KeyAlgoRSASHA256 || algorithm == ssh.KeyAlgoRSASHA512 {
		return ssh.KeyAlgoRSA
	}
	return algorithm
}

func isCertificate(algorithm string) bool { return strings.Contains(algorithm, "-cert") }

// algorithmOption names the option that fixes a failed negotiation.
func algorithmOption(e *ssh.AlgorithmNegotiationError) string {
	switch {
	case strings.Contains(e.What, "cipher"):
		return "ciphers"
	case strings.Contains(e.What, "MAC"):
		return "macs"
	case strings.Contains(e.What, "host key"):
		return "serverHostKeys"
	case strings.Contains(e.What, "key exchange"):
		return "keyExchangeProtocols"
	}
	return ""
}
