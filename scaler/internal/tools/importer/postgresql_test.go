package importer_test

import "testing"

func TestPostgreSQL(t *testing.T) {
	t.Parallel()
	on := func(query, metadata string) string {
		return "{type: postgresql, authenticationRef: {name: login}, metadata: {targetQueryValue: '2.5', query: '" + query + "', " + metadata + "}}"
	}
	const count, parts = "select count(*) from jobs", "host: db.shop, port: '6432', dbName: my shop, userName: keda, sslmode: require"
	convertEach(t, []string{"password"}, []triggerCase{
		{on(count, parts), "query: " + count + "\n    url: postgres://db.shop:6432/my%20shop?sslmode=require\n    username: keda\n", "2.5 became 2"},
		{on(count, parts) + ", " + on("select 1", parts), "query: select 1\n", "the 2 queues"},
		{on(count, "connection: 'postgresql://u:hunter2@db.shop/a?sslmode=disable'"), "url: postgresql://db.shop/a?sslmode=disable\n", "the password of u"},
		{on(count, "connection: 'host=db password=hunter2'"), "urlFile:", "you must supply a postgres:// URL"},
		{on(count, "connection: 'postgres://db/a?password=hunter2'"), "urlFile:", "you must supply a postgres:// URL"},
		{on(count, "dbName: a"), "", "host: missing"},
		{on("", parts), "", "query: missing"},
	})
	convertEach(t, []string{"connection"}, []triggerCase{{on(count, ""), "urlFile:\n      secretKeyRef:\n        key: connection", "must be a postgres:// URL"}})
	convertEach(t, []string{"host"}, []triggerCase{{on(count, "dbName: a"), "urlFile:", "postgres://HOST:PORT"}})
}
