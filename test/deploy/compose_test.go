//go:build unix

package deploy

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/sftpipe/sftpipe/config"
	"github.com/sftpipe/sftpipe/test/natstest"
	"github.com/sftpipe/sftpipe/test/porttest"
	"github.com/sftpipe/sftpipe/test/rig"
	"github.com/sftpipe/sftpipe/test/sftptest"
)

func TestMain(m *testing.M) { rig.Main(m) }

// project is docker-compose.yml as Compose understands it.
type project struct {
	Configs  map[string]struct{ Content string }
	Services map[string]service
}

type service struct {
	Command     []string
	Environment map[string]string
	Ports       []struct {
		HostIP string `json:"host_ip"`
		Target int
	}
	Volumes []struct{ Type, Source, Target string }
}

// compose returns the command that runs Compose, which is a program of its own or a plugin. It needs no engine.
func compose(t *testing.T) []string {
	t.Helper()
	for _, command := range [][]string{{"docker-compose"}, {"docker", "compose"}} {
		version, err := exec.Command(command[0], append(command[1:], "version", "--short")...).Output()
		number := make([]int, 3)
		_, unnumbered := fmt.Sscanf(strings.TrimPrefix(string(version), "v"), "%d.%d.%d", &number[0], &number[1], &number[2])
		// conda-forge's build calls itself "dev".
		if err == nil && (unnumbered != nil || slices.Compare(number, []int{2, 23, 1}) >= 0) {
			return command
		}
	}
	const advice = "needs Docker Compose 2.23.1 or later"
	if os.Getenv("CI") == "true" {
		t.Fatal(advice)
	}
	t.Skip(advice)
	return nil
}

func loadProject(t *testing.T) (p project) {
	t.Helper()
	command := append(compose(t), "--file", "docker-compose.yml", "config", "--format", "json")
	// Compose prints a file that it could read again, so what a container gets as $ is still $$.
	text := output(t, command[0], command[1:]...)
	check(t, json.Unmarshal([]byte(strings.ReplaceAll(text, "$$", "$")), &p))
	return p
}

// environ returns the variables of sftpipe's container.
func (p project) environ(t *testing.T) []string {
	environ := imageEnvironment(t)
	for name, value := range p.Services["sftpipe"].Environment {
		environ = append(environ, name+"="+value)
	}
	return environ
}

// natsOptions returns what nats-server makes of its configuration.
func (p project) natsOptions(t *testing.T) *server.Options {
	file := filepath.Join(t.TempDir(), "nats.conf")
	check(t, os.WriteFile(file, []byte(p.Configs["nats"].Content), 0o600))
	options, err := server.ProcessConfigFile(file)
	check(t, err)
	return options
}

// flag returns the word after a flag in the service's command.
func (s service) flag(name string) string {
	_, rest, _ := strings.Cut(strings.Join(s.Command, " "), " "+name+" ")
	value, _, _ := strings.Cut(rest, " ")
	return value
}

// keeps reports whether a directory outlives the container.
func (s service) keeps(dir string) bool {
	for _, v := range s.Volumes {
		if v.Type == "volume" && v.Source != "" && strings.HasPrefix(dir+"/", v.Target+"/") {
			return true
		}
	}
	return false
}

func TestComposeServicesFitTogether(t *testing.T) {
	p := loadProject(t)
	cfg, err := config.Parse(nil, p.environ(t))
	check(t, err)
	sftp, nats := p.Services["sftp"], p.natsOptions(t)
	if want := fmt.Sprint("nats://nats:", nats.Port); cfg.NATS.URL.Reveal() != want {
		t.Errorf("the broker is at %s, not %s", want, cfg.NATS.URL.Reveal())
	}
	for _, c := range []config.Connection{cfg.Sources["orders"].Connection, cfg.Sinks["export"].Connection} {
		if c.URL.Addr() != "sftp:"+sftp.flag("--sftpd-port") || c.Username != sftp.flag("--username") || c.Password.Reveal() != sftp.flag("--password") {
			t.Errorf("%s as %s does not log in to %q", c.URL, c.Username, sftp.Command)
		}
		if dir := path.Join(sftp.flag("--directory"), c.Dir()); !strings.Contains(strings.Join(sftp.Command, " "), " "+dir+" ") {
			t.Errorf("%s is not created", dir)
		}
	}
	if !cfg.HTTP.HasPassword() {
		t.Error("the status page has no password, and would not answer")
	}
	if !sftp.keeps(sftp.flag("--config-dir")) || !sftp.keeps(sftp.flag("--directory")) || !p.Services["nats"].keeps(nats.StoreDir) {
		t.Error("host keys, files or events would go with their container")
	}
	if !nats.SyncAlways {
		t.Error("a power cut would lose events whose file has been moved")
	}
	for name, s := range p.Services {
		if len(s.Ports) != 1 || s.Ports[0].HostIP != "127.0.0.1" {
			t.Errorf("%s publishes %+v, want one port on loopback", name, s.Ports)
		}
	}
}

func TestComposeEnvironmentTakesAFileThereAndBack(t *testing.T) {
	p := loadProject(t)
	broker := natstest.Start(t, func(o *server.Options) {
		own := p.natsOptions(t)
		own.Host, own.Port, own.HTTPPort, own.StoreDir, own.NoSigs, own.NoLog = o.Host, o.Port, server.RANDOM_PORT, o.StoreDir, true, true
		*o = *own.Clone()
	})
	files := sftptest.Start(t, sftptest.Options{})
	note := strings.Repeat("x", 2<<20) // more than a broker takes by default
	files.Put("inbox/june.csv", []byte("id,note\n1,short\n2,"+note+"\n"))

	binary, dir, environ := rig.Binary(t), t.TempDir(), p.environ(t)
	redirect := strings.NewReplacer("//nats:4222", "//"+broker.Addr, "//sftp:2022", "//"+files.Addr, "=0.0.0.0:9474", "="+porttest.Reserve(t),
		"USERNAME=demo", "USERNAME="+files.User, "PASSWORD=demo", "PASSWORD="+files.Password)
	for i, variable := range environ {
		if environ[i] = redirect.Replace(variable); !strings.Contains(environ[i], "127.0.0.1:") &&
			(strings.Contains(variable, "_URL=") || strings.Contains(variable, "_LISTEN=")) {
			t.Fatalf("%s is not redirected to a server of this test", variable)
		}
	}
	sftpipe := func(command string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), binary, command)
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, environ, t.Output(), t.Output()
		return cmd
	}

	if sftpipe("health").Run() == nil {
		t.Error("the health check passes with nothing running")
	}
	run := sftpipe("run")
	check(t, run.Start())
	t.Cleanup(func() { _ = run.Wait() }) // after a failure, the context has killed it
	events := []string{`{"id":"1","note":"short"}`, `{"id":"2","note":"` + note + `"}`}
	rig.Await(t, "both records in outbox, and the file in .done", func() bool {
		var written []byte
		for _, name := range files.Files("outbox") {
			if ok, _ := path.Match("orders-2???????-00000?.ndjson", name); ok {
				written = append(written, files.Read("outbox/"+name)...)
			}
		}
		return string(written) == strings.Join(events, "\n")+"\n" && files.Has("inbox/.done/june.csv")
	})
	if got := broker.Payloads("orders.june"); !slices.Equal(got, events) {
		t.Errorf("orders.june holds %.40q", got)
	}
	check(t, sftpipe("health").Run())
	check(t, run.Process.Signal(syscall.SIGTERM))
	check(t, run.Wait())
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("it wrote %v to its working directory, which is read-only in the container", left)
	}
}
