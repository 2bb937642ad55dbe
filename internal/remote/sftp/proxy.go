package sftp

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/proxy"
)

var defaultProxyPorts = map[string]string{"socks5": "1080", "socks5h": "1080", "http": "80"}

// parseProxy quotes nothing in its errors, since the URL may hold a password.
func parseProxy(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || defaultProxyPorts[u.Scheme] == "" || len(u.Path) > 1 || u.RawQuery+u.Fragment != "" {
		return nil, errors.New("write it like socks5://host:1080 or http://user:password@host:3128, with a /, ?, # or % in the password escaped as in %2F")
	}
	u.Host = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultProxyPorts[u.Scheme]))
	return u, nil
}

// dialProxy connects to addr through a proxy, which resolves the name.
func dialProxy(ctx context.Context, via *url.URL, addr string) (net.Conn, error) {
	dial := dialSOCKS
	if via.Scheme == "http" {
		dial = dialHTTP
	}
	conn, err := dial(ctx, via, addr)
	if err != nil {
		return nil, fmt.Errorf("proxy %s: %w", via.Host, err)
	}
	return conn, nil
}

func dialSOCKS(ctx context.Context, via *url.URL, addr string) (net.Conn, error) {
	dialer, err := proxy.FromURL(via, proxy.Direct)
	if err != nil {
		return nil, err
	}
	return dialer.(proxy.ContextDialer).DialContext(ctx, "tcp", addr)
}

func dialHTTP(ctx context.Context, via *url.URL, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", via.Host)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stop()
	answers := bufio.NewReader(conn)
	if err := requestTunnel(conn, answers, via.User, addr); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return tunnel{Conn: conn, reader: answers}, nil
}

func requestTunnel(conn io.Writer, answers *bufio.Reader, user *url.Userinfo, addr string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: addr}, Host: addr, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(answers, request) //nolint:bodyclose // what follows the header is the tunnel
	if err != nil {
		return err
	}
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered CONNECT with %.100s", response.Status)
	}
	return nil
}

// tunnel reads through a buffer, in which the server's first bytes may have arrived with the proxy's answer.
type tunnel struct {
	net.Conn
	reader io.Reader
}

func (t tunnel) Read(p []byte) (int, error) { return t.reader.Read(p) }
