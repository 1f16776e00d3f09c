// Package servers starts throwaway servers on loopback, for the tests and the benchmarks.
package servers

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Patience is long enough for a loaded machine.
const Patience = time.Minute

// Eventually waits for a condition to hold.
func Eventually(t testing.TB, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the condition never held")
		}
	}
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal ends the test unless the values are equal.
func Equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

// FreePort returns a port that nothing listens on now.
func FreePort(t testing.TB) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// A Server runs until its test ends.
type Server struct {
	Port    int
	Addr    string
	Process *os.Process
}

// start tries again if another program takes the port first.
func start(t testing.TB, ready string, command func(port int, folder string) []string) Server {
	for {
		port, folder := FreePort(t), t.TempDir()
		log, err := os.Create(filepath.Join(folder, "log"))
		Check(t, err)
		words := command(port, folder)
		cmd := exec.Command(words[0], words[1:]...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = folder, log, log
		// A test that panics or times out runs no cleanup.
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		Check(t, cmp.Or(cmd.Start(), log.Close()))
		exited := make(chan error, 1)
		go func() { exited <- cmd.Wait() }()
		t.Cleanup(func() {
			_ = cmd.Process.Kill()
			<-exited
		})
		logged := func() string {
			text, _ := os.ReadFile(log.Name())
			return string(text)
		}
		Eventually(t, func() bool { return len(exited) > 0 || strings.Contains(logged(), ready) })
		if len(exited) == 0 {
			return Server{port, fmt.Sprint("127.0.0.1:", port), cmd.Process}
		}
		if !strings.Contains(logged(), "already in use") {
			t.Fatal(logged())
		}
	}
}

// Redis starts a server with these lines of configuration. In them, PORT is its port and SPARE is
// another.
func Redis(t testing.TB, config ...string) Server { return redis(t, "Ready to accept", nil, config) }

// Sentinel is the same for a Sentinel.
func Sentinel(t testing.TB, config ...string) Server {
	return redis(t, "Sentinel ID", []string{"--sentinel"}, config)
}

func redis(t testing.TB, ready string, flags, config []string) Server {
	return start(t, ready, func(port int, folder string) []string {
		text := strings.NewReplacer("PORT", fmt.Sprint(port), "SPARE", fmt.Sprint(FreePort(t))).
			Replace("bind 127.0.0.1\nport PORT\nsave \"\"\n" + strings.Join(config, "\n"))
		Check(t, os.WriteFile(filepath.Join(folder, "redis.conf"), []byte(text), 0o600))
		return append([]string{"redis-server", "redis.conf"}, flags...)
	})
}

// MariaDB starts a server with an empty database, and returns its DSN.
func MariaDB(t testing.TB) string {
	me, err := user.Current()
	Check(t, err)
	program, _ := exec.LookPath("mariadbd")
	server := start(t, "ready for connections", func(port int, folder string) []string {
		// Without grant tables it needs no mariadb-install-db, which takes seconds.
		Check(t, os.MkdirAll(filepath.Join(folder, "data", "shop"), 0o700))
		return []string{
			cmp.Or(program, "/usr/sbin/mariadbd"), "--no-defaults", "--skip-grant-tables",
			"--user=" + me.Username, "--datadir=" + filepath.Join(folder, "data"), "--tmpdir=" + folder,
			"--bind-address=127.0.0.1", fmt.Sprint("--port=", port), "--socket=socket",
			"--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=2", "--innodb-use-native-aio=0",
		}
	})
	return "root@tcp(" + server.Addr + ")/shop"
}
