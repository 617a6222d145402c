package postgres_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weirscale/weir/exporter/internal/testbed"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/pglab"
	"github.com/weirscale/weir/shared/reading"
)

var shared = lab.Share(pglab.Start)

func TestMain(m *testing.M) { lab.Main(m, shared) }

const (
	secret = "s3cr3t"
	counts = `select queue, count(*) filter (where not running and due <= now()) as ready, count(*) filter (where running) as in_flight,
		count(*) filter (where due > now()) as delayed, min(due) filter (where not running) as oldest from jobs group by 1; -- one row a queue`
)

// newDatabase makes a database with a table of jobs, and a user of the same name who may count them.
func newDatabase(t *testing.T, server *pglab.Server) string {
	name := strings.ToLower(t.Name())
	server.Must(t, pglab.Admin, "create database "+name)
	server.Must(t, name, fmt.Sprintf(`create user %[1]s password '%[2]s';
		create table jobs (queue text, running bool default false, due timestamptz default now(), payload text default '%[2]s');
		grant select (queue, running, due) on jobs to %[1]s`, name, secret))
	return name
}

func urlOf(address, database string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/%[1]s", database, secret, address)
}

func queue(name, url, query string, more ...string) []string {
	return testbed.QueueEnv(name, append(more, "URL="+url, "QUERY="+query)...)
}

func TestQueuesShareOneConnection(t *testing.T) {
	t.Parallel()
	server := shared.Get(t)
	db := newDatabase(t, server)
	url := urlOf(server.Address, db)
	server.Must(t, db, "alter database "+db+" set datestyle = 'German'; alter database "+db+" set timezone = 'Asia/Kolkata'")
	exporter := testbed.Start(t, append(queue("Q", url+"?queue=mail", counts), "WEIR_BROKER_B_URL="+url, "WEIR_BROKER_B_QUERY="+counts)...)
	if r := exporter.AwaitBacklog("q", 0, 0); !strings.Contains(r.Note, "has had no row") || r.System != "postgres" {
		t.Errorf("got %+v", r)
	}
	server.Must(t, db, `insert into jobs values ('mail', false, '2020-01-02 03:04:05.5Z'), ('mail', false, now()), ('mail', true, now()),
		('mail', false, now() + '1 day'), ('it''s', false, now()), (null, false, now())`)
	oldest := time.Date(2020, 1, 2, 3, 4, 5, 5e8, time.UTC).UnixMilli()
	if r := exporter.AwaitBacklog("q", 2, 1); r.Delayed.Or(0) != 1 || r.OldestUnixMilli.Or(0) != oldest || r.Note != "" {
		t.Errorf("got %+v", r)
	}
	exporter.AwaitBacklog("b/it's", 1, 0)
	if sessions := server.Must(t, db, "select count(*) from pg_stat_activity where usename = '"+db+"'"); sessions != "1" {
		t.Errorf("there are %s connections", sessions)
	}
	_, table, _ := testbed.Command(t, []string{"WEIR_BROKER_B_URL=" + url, "WEIR_BROKER_B_QUERY=" + counts, "WEIR_BROKER_B_DISCOVER=*"}, "check")
	if len(regexp.MustCompile(`b/\S+ +postgres +ok`).FindAllString(table, -1)) != 2 {
		t.Errorf("check gave:\n%s", table)
	}

	server.Must(t, db, "alter table jobs enable row level security")
	exporter.AwaitProblem("q", reading.ReasonDenied, "row-level security")
	server.Must(t, db, "alter table jobs disable row level security; delete from jobs")
	server.Must(t, db, "select pg_terminate_backend(pid) from pg_stat_activity where usename = '"+db+"'")
	if r := exporter.AwaitBacklog("q", 0, 0); r.Note != "" {
		t.Errorf("got %+v", r)
	}
	exporter.AssertHidden(secret, "q")
}

func TestAQueryGivesACountOrUnknown(t *testing.T) {
	t.Parallel()
	server := shared.Get(t)
	db := newDatabase(t, server)
	server.Must(t, db, "insert into jobs values ('a'), ('a'), ('b'); create table locked (); grant all on jobs, locked to "+db)
	holder, err := pgconn.Connect(t.Context(), server.URL(db))
	lab.Require(t, err)
	defer holder.Close(t.Context())
	lab.Require(t, holder.Exec(t.Context(), "begin; lock table locked").Close())
	tests := []struct {
		queue, query string
		ready        int64
		problem      string
	}{
		{"", "SELECT COUNT(*) FROM jobs", 3, ""},
		{"", "select ceil(count(*) / 16.0)::float8 from jobs", 1, ""},
		{"", `select 0.2 as "READY"`, 1, ""},
		{"7", "select 4 as ready, 7 as queue", 4, ""},
		{"b", "select queue, 1 as ready from jobs", 1, ""},
		{"a", "select queue, 1 as ready from jobs", 0, "several rows"},
		{"", "select sum(1) from jobs where false", 0, "null or not a count"},
		{"", "select -1", 0, "null or not a count"},
		{"", "select 'NaN'::float8", 0, "null or not a count"},
		{"", "select 1 where false", 0, "no row"},
		{"", "select 1 as ready, 2 as inflight", 0, `column "inflight"`},
		{"", "select 1 as in_flight", 0, "no ready column"},
		{"", "-- nothing", 0, "no ready column"},
		{"", "commit", 0, "no ready column"},
		{"", counts, 0, "names no queue"},
		{"a", "select count(*) from jobs", 0, "no queue column"},
		{"a", "select queue, count(*) as ready from job group by 1", 0, `"job" does not exist`},
		{"", "select payload::int from jobs", 0, "SQLSTATE 22P02"},
		{"a", "select n::text as queue, 1 / (3 - n) as ready from generate_series(1, 3) n", 0, "SQLSTATE 22012"},
		{"", "delete from jobs returning 1", 0, "read-only transaction"},
		{"", "commit; delete from jobs", 0, "multiple commands"},
		{"", "select count(*) from locked", 0, "lock timeout"},
		{"", "select count(*) from pg_sleep(60)", 0, "statement timeout"},
		{"a", "select generate_series(1, 1e12) as queue, 1 as ready", 0, "is over 10000 rows"},
		{"a", "select repeat('x', 60000) || generate_series(1, 100) as queue, 1 as ready", 0, "is over 10000 rows"},
		{"a", "select repeat('x', 1000000) as queue, 1 as ready", 0, "is over 10000 rows"},
	}
	var environ []string
	for i, test := range tests {
		environ = append(environ, queue(fmt.Sprint("Q", i), urlOf(server.Address, db)+"?sslmode=disable&queue="+test.queue, test.query)...)
	}
	exporter := testbed.Start(t, environ...)
	for i, test := range tests {
		exporter.Await(fmt.Sprint("q", i), test.query, func(r reading.Reading) bool {
			if test.problem != "" {
				return strings.Contains(r.Problem.Message, test.problem) && r.Problem.Remedy != ""
			}
			return r.Ready == reading.Known(test.ready) && r.ReadyOnly
		})
		exporter.AssertHidden(secret, fmt.Sprint("q", i))
	}
	if left := server.Must(t, db, "select count(*) from jobs"); left != "3" {
		t.Errorf("%s jobs are left", left)
	}
}

func TestTheOldestMayBeATimeOrAnAge(t *testing.T) {
	t.Parallel()
	url := shared.Get(t).URL(pglab.Admin)
	forms := []string{"now() - interval '1h'", "now() at time zone 'UTC' - interval '1h'", "3600.5", "extract(epoch from now()) - 3600"}
	environ := queue("BAD", url, "select 1 as ready, null as in_flight, interval '1h' as oldest")
	for i, form := range forms {
		environ = append(environ, queue(fmt.Sprint("Q", i), url, "select 1 as ready, "+form+" as oldest")...)
	}
	exporter := testbed.Start(t, environ...)
	for i, form := range forms {
		exporter.Await(fmt.Sprint("q", i), form, func(r reading.Reading) bool {
			return time.Since(time.UnixMilli(r.OldestUnixMilli.Or(0))).Round(time.Minute) == time.Hour
		})
	}
	exporter.Await("bad", "a part", func(r reading.Reading) bool {
		return r.Up() && !r.Whole() && !r.OldestUnixMilli.IsKnown() && strings.Contains(r.Note, "neither a timestamp")
	})
}

func TestPgBouncerLendsTheConnectionOnUnchanged(t *testing.T) {
	t.Parallel()
	server := shared.Get(t)
	db := newDatabase(t, server)
	server.Must(t, db, "insert into jobs values ('mail')")
	url := urlOf(server.NewPgBouncer(t, db), db)
	exporter := testbed.Start(t, append(queue("Q", url+"?queue=mail", counts), queue("BAD", url, "select 1 / 0")...)...)
	exporter.AwaitProblem("bad", reading.ReasonQueryFailed, "22012")
	exporter.AwaitBacklog("q", 1, 0)
	worker, err := pgconn.Connect(t.Context(), url)
	lab.Require(t, err)
	defer worker.Close(t.Context())
	results, err := worker.Exec(t.Context(), "insert into jobs values ('mail') returning current_setting('statement_timeout') || current_setting('row_security')").ReadAll()
	lab.Require(t, err)
	if got := string(results[0].Rows[0][0]); got != "0on" {
		t.Errorf("the next client has the settings %s", got)
	}
	exporter.AwaitBacklog("q", 2, 0)
}

func TestAReplicaCountsOnlyWhileItIsCurrent(t *testing.T) {
	t.Parallel()
	primary := pglab.New(t)
	db := newDatabase(t, primary)
	replica := primary.NewReplica(t)
	exporter := testbed.Start(t, append(queue("Q", urlOf(replica.Address, db)+"?queue=mail", counts),
		queue("BOTH", urlOf(replica.Address+","+primary.Address, db)+"?queue=mail", counts)...)...)
	exporter.AwaitProblem("q", reading.ReasonUnavailable, "replica")
	primary.Must(t, db, "grant pg_read_all_stats to "+db)
	exporter.AwaitBacklog("q", 0, 0)
	lab.Consistently(t, 7*time.Second, "the reading of a quiet replica", func() error {
		// A record that the primary writes by itself may be a moment in coming.
		exporter.AwaitBacklog("q", 0, 0)
		return nil
	})

	replica.Must(t, db, "select pg_wal_replay_pause()")
	primary.Must(t, db, "insert into jobs values ('mail')")
	exporter.AwaitProblem("q", reading.ReasonUnavailable, "replica")
	exporter.AwaitBacklog("both", 1, 0)
	replica.Must(t, db, "select pg_wal_replay_resume()")
	exporter.AwaitBacklog("q", 1, 0)
	primary.Shutdown()
	exporter.AwaitProblem("q", reading.ReasonUnavailable, "replica")
}

func TestLoginsAndMistakes(t *testing.T) {
	t.Parallel()
	server := shared.Get(t)
	server.Must(t, pglab.Admin, fmt.Sprintf("create user %s password '%s'", lab.ClientName, secret))
	certs, stranger := server.Certificates, "TLS_CA_FILE="+lab.NewCertificates(t).CA.CertFile
	ca, cert, key := "TLS_CA_FILE="+certs.CA.CertFile, "TLS_CERT_FILE="+certs.Client.CertFile, "TLS_KEY_FILE="+certs.Client.KeyFile
	url := fmt.Sprintf("postgresql://%s:%s@%s/postgres", lab.ClientName, secret, server.Address)
	const encrypted = "select count(*) from pg_stat_ssl where pid = pg_backend_pid() and ssl"
	for _, test := range []struct {
		environ []string
		want    string
	}{
		{queue("Q", url, encrypted, ca, cert, key), "ok +1"},
		{queue("Q", url+"?sslmode=verify-ca&connect_timeout=9", encrypted, ca, cert, key, "TLS_SERVER_NAME=other"), "ok +1"},
		{queue("Q", url, encrypted, ca, cert, key, "TLS_SERVER_NAME=other"), "for another name"},
		{queue("Q", url, encrypted, stranger), "unknown authority"},
		{queue("Q", url+"?sslmode=require", encrypted, stranger), "unknown authority"},
		{queue("Q", url, encrypted, ca), "BrokerAccessDenied(.|\n)*client certificate"},
		{queue("Q", "postgres://postgres@"+server.Address, encrypted), "ok +1"},
		{queue("Q", strings.Replace(url, secret, "wrong", 1)+"?sslmode=disable", "select 1"), "password authentication failed"},
		{queue("Q", server.URL("absent"), "select 1"), "QueueNotFound"},
		{queue("Q", url, ""), "_QUERY: expected SQL"},
		{queue("Q", url+"?sslmode=on", "select 1"), "sslmode to be one of"},
		{queue("Q", url+"?sslmode=disable", "select 1", ca), "beside the _TLS_"},
		{queue("Q", "postgres://"+server.Address, "select 1"), "expected a user"},
	} {
		_, table, mistakes := testbed.Command(t, test.environ, "check")
		if all := table + mistakes; !regexp.MustCompile(test.want).MatchString(all) || strings.Contains(all, secret) {
			t.Errorf("%q: want %s, got:\n%s", test.environ, test.want, all)
		}
	}
}
