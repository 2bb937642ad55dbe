package notify

import (
	"cmp"
	"context"
	"errors"
	netmail "net/mail"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/wneessen/go-mail"
)

// mailer sends to the recipients of a URL such as smtp://user:password@host:587/?from=a@example.com&to=b@example.com.
type mailer struct {
	host    string
	options []mail.Option
	from    string
	to      []string
}

func parseMail(u *url.URL) (Hook, error) {
	// A plus is common in an address, and never stands for a space there.
	query, err := url.ParseQuery(strings.ReplaceAll(u.RawQuery, "+", "%2B"))
	if err != nil {
		return nil, errors.New("its query has a bad escape: write a % as %25")
	}
	recipients, err := netmail.ParseAddressList(strings.Join(query["to"], ","))
	if err != nil {
		return nil, errors.New("needs its recipients, as in smtp://host:587/?to=ops@example.com,sales@example.com")
	}
	m := mailer{host: u.Hostname(), from: cmp.Or(query.Get("from"), defaultSender(u))}
	for _, recipient := range recipients {
		m.to = append(m.to, recipient.String())
	}
	if _, err := netmail.ParseAddress(m.from); err != nil {
		return nil, errors.New("needs a sender's address, as in ?from=sftpipe@example.com")
	}
	m.options, err = connectionOptions(u)
	return m, err
}

func defaultSender(u *url.URL) string {
	if user := u.User.Username(); strings.Contains(user, "@") {
		return user
	}
	host, _ := os.Hostname() // without one, the sender must be named
	return "sftpipe@" + host
}

func connectionOptions(u *url.URL) ([]mail.Option, error) {
	options := []mail.Option{mail.WithTimeout(sendTimeout)}
	defaultPort := "25"
	switch {
	case u.Scheme == "smtps":
		defaultPort = "465"
		options = append(options, mail.WithSSL())
	case u.User != nil: // a password is sent only over TLS
		defaultPort = "587"
		options = append(options, mail.WithTLSPolicy(mail.TLSMandatory))
	default:
		options = append(options, mail.WithTLSPolicy(mail.TLSOpportunistic))
	}
	if u.User != nil {
		password, _ := u.User.Password()
		options = append(options, mail.WithSMTPAuth(mail.SMTPAuthAutoDiscover), mail.WithUsername(u.User.Username()), mail.WithPassword(password))
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPort), 10, 16)
	if err != nil || port == 0 {
		return nil, errors.New("its port is not from 1 to 65535")
	}
	return append(options, mail.WithPort(int(port))), nil
}

func (m mailer) Send(ctx context.Context, message Message) error {
	letter := mail.NewMsg()
	if err := errors.Join(letter.From(m.from), letter.To(m.to...)); err != nil {
		return err
	}
	letter.Subject(strings.ReplaceAll(message.subject(), "=?", "= ?")) // which would begin an encoded word
	letter.SetBodyString(mail.TypeTextPlain, message.text(plain)+"\n")
	client, err := mail.NewClient(m.host, m.options...)
	if err != nil {
		return err
	}
	return client.DialAndSendWithContext(ctx, letter)
}
