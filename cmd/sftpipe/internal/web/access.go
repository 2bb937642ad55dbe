package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

var (
	errUnknownHost   = &httpError{http.StatusForbidden, "This host name is not known here. Use an IP address, or add the name to http.allowedHosts."}
	errNoPasswordSet = &httpError{http.StatusForbidden,
		"http.listen reaches beyond loopback, so the page and /api need a password. Set http.password or http.passwordFile."}
	errWrongPassword = &httpError{http.StatusUnauthorized, "Log in with any user name and the value of http.password."}
	errPasswordFile  = &httpError{http.StatusServiceUnavailable, "http.passwordFile cannot be read. The log says why."}
)

// guard lets only those through who may see file names and rejected records.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		refusal := s.refusal(r)
		if refusal == nil {
			next.ServeHTTP(w, r)
			return
		}
		if refusal == errWrongPassword {
			w.Header().Set("WWW-Authenticate", `Basic realm="sftpipe", charset="UTF-8"`)
		}
		http.Error(w, refusal.text, refusal.code)
	})
}

// refusal returns nil for a request that may see everything.
//
// What counts is the address that is listened on, and not the client's: a container's port forwarding or a sidecar can
// make any client look local.
func (s *Server) refusal(r *http.Request) *httpError {
	if !s.knowsHost(r.Host) {
		return errUnknownHost
	}
	password, err := s.Connector.Config().HTTP.CurrentPassword()
	failedBefore := s.passwordFileFails.Swap(err != nil)
	switch {
	case err != nil:
		if !failedBefore {
			s.Log.Error("the status page lets nobody in", "error", err)
		}
		return errPasswordFile
	case password == "" && s.beyondLoopback:
		return errNoPasswordSet
	case password != "" && !hasPassword(r, password):
		return errWrongPassword
	}
	return nil
}

func hasPassword(r *http.Request, password string) bool {
	_, given, _ := r.BasicAuth()
	// Digests have one length, so the time taken says nothing of the password's.
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(password))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// mayReadReasons also admits "sftpipe health", which asks from the same machine and sends no password.
func (s *Server) mayReadReasons(r *http.Request) bool {
	return s.refusal(r) == nil || s.knowsHost(r.Host) && isFromThisMachine(r)
}

func isFromThisMachine(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return ok && hostName(local.String()) == hostName(r.RemoteAddr)
}

// knowsHost refuses a name that another site may have pointed at this machine, so that its scripts could read the answers.
func (s *Server) knowsHost(hostPort string) bool {
	name, settings := hostName(hostPort), s.Connector.Config().HTTP
	if _, err := netip.ParseAddr(name); err == nil || name == "localhost" || name == hostName(settings.Listen) {
		return true
	}
	return slices.ContainsFunc(settings.AllowedHosts, func(allowed string) bool { return hostName(allowed) == name })
}

func hostName(hostPort string) string {
	if host, _, err := net.SplitHostPort(hostPort); err == nil {
		hostPort = host
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(hostPort, "[]"), "."))
}

func isLoopback(address net.Addr) bool {
	tcp, ok := address.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}
