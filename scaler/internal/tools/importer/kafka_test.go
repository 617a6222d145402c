package importer_test

import "testing"

func TestKafka(t *testing.T) {
	t.Parallel()
	on := func(kind, metadata string) string {
		return "{type: " + kind + ", authenticationRef: {name: login}, metadata: {consumerGroup: shop/indexer, " + metadata + "}}"
	}
	const clicks = "bootstrapServers: 'one.kafka:9092, two.kafka:9092', topic: clicks, "
	convertEach(t, []string{"username", "password"}, []triggerCase{
		{on("kafka", clicks), "url: kafka://one.kafka:9092,two.kafka:9092?group=shop%2Findexer&topic=clicks\n", "keeps one replica"},
		{on("kafka", clicks+"offsetResetPolicy: earliest"), "&offsetReset=earliest&", "auto.offset.reset=earliest too"},
		{on("kafka", clicks+"sasl: scram_sha512, tls: enable"), "kafkas://one.kafka:9092,two.kafka:9092?group=shop%2Findexer&sasl=scram-sha-512&", ""},
		{on("kafka", clicks+"sasl: plaintext"), "passwordFile:", ""},
		{on("kafka", clicks+"sasl: oauthbearer, saslTokenProvider: aws_msk_iam"), "sasl=aws-msk-iam", "own AWS identity"},
		{on("apache-kafka", "bootstrapServers: 'k.a:1', topic: 'a, b', sasl: aws_msk_iam"), "kafkas://k.a:1?group=shop%2Findexer&sasl=aws-msk-iam&topic=a%2Cb\n", ""},
		{on("kafka", "bootstrapServersFromEnv: SERVERS, topic: clicks"), "brokers:\n  kafka:", "kafka://HOST:PORT, with the servers in the variable SERVERS"},
		{on("kafka", clicks+"excludePersistentLag: 'true'"), "url: kafka://", "excludePersistentLag: no equivalent"},
		{on("kafka", "bootstrapServers: 'k.a:1'"), "", "expected the names of the topics"},
		{on("kafka", clicks+"partitionLimitation: '1,2'"), "", "all of a topic's partitions"},
		{on("kafka", clicks+"sasl: gssapi"), "", "Weir logs in with"},
	})
	convertEach(t, []string{"sasl", "tls", "ca", "username", "password"}, []triggerCase{{on("kafka", clicks), "tlsCaFile:", "Weir tries SCRAM"}})
}
