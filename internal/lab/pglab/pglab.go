// Package pglab runs a real PostgreSQL, its replicas and PgBouncer.
package pglab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weirscale/weir/internal/lab"
)

// Admin is the superuser, who needs no password. Every other user logs in with SCRAM.
const Admin = "postgres"

// Server is one PostgreSQL. It keeps its port and its data over a restart.
type Server struct {
	*lab.Process
	Address string
	// Certificates are those of its TLS, which it offers and does not demand.
	Certificates *lab.Certificates

	dir string
}

// unprivileged hides from a server that it runs as root, which it would refuse.
func unprivileged(command lab.Command) lab.Command {
	if os.Geteuid() == 0 {
		command.Path, command.Args = "unshare", append([]string{"--user", command.Path}, command.Args...)
	}
	return command
}

// run runs one of the programs that come with the server, to its end.
func run(name string, args ...string) error {
	server, err := lab.FindTool("postgres")
	if err == nil {
		server, err = filepath.EvalSymlinks(server)
	}
	if err != nil {
		return err
	}
	command := unprivileged(lab.Command{Path: filepath.Join(filepath.Dir(server), name), Args: args})
	cmd := exec.CommandContext(context.Background(), command.Path, command.Args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", name, err, output)
	}
	return nil
}

// Start starts an empty server.
func Start() (*Server, error) {
	return start(func(data string) error {
		const access = "host all,replication " + Admin + " all trust\nhostssl all " + lab.ClientName + " all scram-sha-256 clientcert=verify-ca\nhost all all all scram-sha-256\n"
		if err := run("initdb", "--no-sync", "--no-locale", "--encoding=UTF8", "--auth=trust", "--username="+Admin, data); err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(data, "pg_hba.conf"), []byte(access), 0o600)
	})
}

func start(fill func(data string) error) (*Server, error) {
	path, err := lab.FindTool("postgres")
	if err != nil {
		return nil, err
	}
	ports, err := lab.FreePorts(1)
	if err != nil {
		return nil, err
	}
	s := &Server{Address: lab.Address(ports[0])}
	if s.dir, err = os.MkdirTemp("", "weir-postgres-"); err != nil {
		return nil, err
	}
	data := filepath.Join(s.dir, "data")
	s.Certificates, err = lab.WriteCertificates(s.dir)
	if err = errors.Join(err, fill(data)); err == nil {
		s.Process, err = lab.StartProcess(unprivileged(lab.Command{Path: path, Args: []string{
			"-D", data, "-h", "127.0.0.1", "-p", strconv.Itoa(ports[0]), "-k", "", "-F", "--shared_buffers=16MB", "--dynamic_shared_memory_type=mmap", "--ssl=on",
			"--ssl_cert_file=" + s.Certificates.Server.CertFile, "--ssl_key_file=" + s.Certificates.Server.KeyFile, "--ssl_ca_file=" + s.Certificates.CA.CertFile,
		}, Ready: func() error {
			_, err := s.Query(Admin, "select 1")
			return err
		}}))
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	return s, nil
}

// New starts a server for one test.
func New(t testing.TB) *Server {
	t.Helper()
	s, err := Start()
	return lab.Own(t, s, err)
}

// NewReplica starts a streaming replica for one test.
func (s *Server) NewReplica(t testing.TB) *Server {
	t.Helper()
	replica, err := start(func(data string) error {
		return run("pg_basebackup", "--dbname="+s.URL(Admin), "--pgdata="+data, "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	})
	return lab.Own(t, replica, err)
}

// Shutdown ends the sessions and the server, as a restart by its supervisor does. SIGTERM would wait for the clients.
func (s *Server) Shutdown() {
	s.Signal(syscall.SIGINT)
	s.Process.Stop()
}

// Stop ends the server and removes its data.
func (s *Server) Stop() {
	s.Shutdown()
	_ = os.RemoveAll(s.dir)
}

// URL returns the superuser's URL for a database.
func (s *Server) URL(database string) string {
	return "postgres://" + Admin + "@" + s.Address + "/" + database + "?sslmode=disable"
}

// Query runs statements as the superuser, and returns the first value that the last one gave.
func (s *Server) Query(database, sql string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgconn.Connect(ctx, s.URL(database))
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close(ctx) }()
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil || len(results[len(results)-1].Rows) == 0 {
		return "", err
	}
	return string(results[len(results)-1].Rows[0][0]), nil
}

// Must is Query for a test, which it ends on an error.
func (s *Server) Must(t testing.TB, database, sql string) string {
	t.Helper()
	value, err := s.Query(database, sql)
	lab.Require(t, err)
	return value
}

// NewPgBouncer starts a pool of one server connection, shared by transaction, and returns its address.
// It lets the superuser into the database.
func (s *Server) NewPgBouncer(t testing.TB, database string) string {
	t.Helper()
	path, address := lab.Tool(t, "pgbouncer"), lab.FreeAddress(t)
	port := func(address string) string { return address[strings.LastIndex(address, ":")+1:] }
	config := filepath.Join(t.TempDir(), "pgbouncer.ini")
	lab.Require(t, os.WriteFile(config, fmt.Appendf(nil, `[databases]
%s = host=127.0.0.1 port=%s user=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 1
`, database, port(s.Address), Admin, port(address)), 0o600))
	libraries, _ := filepath.Glob(filepath.Join(path, "../../lib/*-linux-gnu")) // Only an unpacked one has its own.
	lab.NewProcess(t, unprivileged(lab.Command{
		Path: path, Args: []string{config}, Env: []string{"LD_LIBRARY_PATH=" + strings.Join(libraries, ":")}, Ready: lab.Listens(address),
	}))
	return address
}
