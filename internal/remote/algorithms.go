package remote

import (
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Names that other SSH implementations use. A configuration brought from one of them may list these, and is not
// misspelt for that. A name with an @ is a vendor's own, so for those the beginning is listed and any domain passes.
var (
	foreignCiphers = strings.Fields(`aes192-cbc aes256-cbc 3des-ctr des-cbc blowfish-cbc blowfish-ctr cast128-cbc
		cast128-ctr idea-cbc idea-ctr twofish-cbc twofish128-cbc twofish192-cbc twofish256-cbc twofish128-ctr
		twofish192-ctr twofish256-ctr serpent128-cbc serpent192-cbc serpent256-cbc serpent128-ctr serpent192-ctr
		serpent256-ctr rijndael-cbc@ seed-cbc@ AEAD_AES_128_GCM AEAD_AES_256_GCM chacha20-poly1305 none`)
	foreignKeyExchanges = strings.Fields(`diffie-hellman-group15-sha512 diffie-hellman-group17-sha512
		diffie-hellman-group18-sha512 diffie-hellman-group14-sha224@ diffie-hellman-group14-sha256@
		diffie-hellman-group15-sha256@ diffie-hellman-group15-sha384@ diffie-hellman-group16-sha384@
		diffie-hellman-group16-sha512@ diffie-hellman-group18-sha512@ diffie-hellman-group-exchange-sha224@
		diffie-hellman-group-exchange-sha384@ diffie-hellman-group-exchange-sha512@ curve448-sha512
		sntrup761x25519-sha512 sntrup761x25519-sha512@ sntrup4591761x25519-sha512@ mlkem768nistp256-sha256
		mlkem1024nistp384-sha384 rsa1024-sha1 rsa2048-sha256 ext-info-c kex-strict-c-v00@`)
	foreignMACs = strings.Fields(`hmac-md5 hmac-md5-96 hmac-md5-etm@ hmac-md5-96-etm@ hmac-sha1-etm@ hmac-sha1-96-etm@
		hmac-sha2-256-96 hmac-sha2-512-96 hmac-sha224@ hmac-sha256@ hmac-sha256-2@ hmac-sha384@ hmac-sha512@
		hmac-ripemd160 hmac-ripemd160@ hmac-ripemd160-etm@ umac-64@ umac-128@ umac-64-etm@ umac-128-etm@ none`)
	foreignKeys = strings.Fields(`ssh-dss ssh-dss-cert-v01@ ssh-ed448 ssh-ed448-cert-v01@ ssh-rsa-cert-v01@
		rsa-sha2-256-cert-v01@ rsa-sha2-512-cert-v01@ ssh-ed25519-cert-v01@ ecdsa-sha2-nistp256-cert-v01@
		ecdsa-sha2-nistp384-cert-v01@ ecdsa-sha2-nistp521-cert-v01@ sk-ssh-ed25519@ sk-ssh-ed25519-cert-v01@
		sk-ecdsa-sha2-nistp256@ sk-ecdsa-sha2-nistp256-cert-v01@ webauthn-sk-ecdsa-sha2-nistp256@ ssh-rsa-sha224@
		ssh-rsa-sha256@ ssh-rsa-sha384@ ssh-rsa-sha512@ ssh-xmss@ x509v3-ssh-rsa x509v3-ssh-dss x509v3-sign-rsa
		x509v3-rsa2048-sha256`)
)

// algorithms resolves the five lists. The library drops a name that it does not know without a word.
func (o Options) algorithms(f *findings) ssh.Algorithms {
	secure, weak := ssh.SupportedAlgorithms(), ssh.InsecureAlgorithms()
	// Ed25519 first, as OpenSSH has it, so that the fingerprint shown is the one that ssh shows.
	secure.HostKeys = preferring(secure.HostKeys, func(name string) bool { return name == ssh.KeyAlgoED25519 })
	weak.KeyExchanges = append(weak.KeyExchanges, "curve25519-sha256@libssh.org") // an alias that the library leaves unlisted
	return ssh.Algorithms{
		// The library's order begins with AES-GCM, the fastest where the processor has AES.
		Ciphers:      choose(f, "ciphers", o.Ciphers, secure.Ciphers, weak.Ciphers, foreignCiphers),
		KeyExchanges: choose(f, "keyExchangeProtocols", o.KeyExchangeProtocols, secure.KeyExchanges, weak.KeyExchanges, foreignKeyExchanges),
		MACs:         choose(f, "macs", o.MACs, secure.MACs, weak.MACs, foreignMACs),
		HostKeys:     choose(f, "serverHostKeys", o.ServerHostKeys, secure.HostKeys, weak.HostKeys, foreignKeys),
		PublicKeyAuths: choose(f, "publicKeyAcceptedAlgorithms", o.PublicKeyAcceptedAlgorithms,
			secure.PublicKeyAuths, weak.PublicKeyAuths, foreignKeys),
	}
}

func choose(f *findings, option string, named, secure, weak, foreign []string) []string {
	if len(named) == 0 {
		return secure
	}
	available := slices.Concat(secure, weak)
	var chosen []string
	misspelt := false
	for i, name := range named {
		name = strings.TrimSpace(name)
		stem, _, vendor := strings.Cut(name, "@")
		switch {
		case slices.Contains(available, name):
			chosen = append(chosen, name)
		case slices.Contains(foreign, name) || vendor && slices.Contains(foreign, stem+"@"):
			f.warn(option, "%s is not supported and is skipped", printable(name))
		default:
			misspelt = true
			f.fail(option, "item %d, %q, is no such algorithm; choose from %s", i+1, name, strings.Join(available, ", "))
		}
	}
	if len(chosen) == 0 && !misspelt {
		f.fail(option, "none of %s is supported; choose from %s", printable(strings.Join(named, ", ")), strings.Join(available, ", "))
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

// algorithmOption names the option that settles a failed negotiation.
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
