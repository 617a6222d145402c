package rabbitlab_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/rabbitlab"
)

func TestAUserConnectsOverTLS(t *testing.T) {
	server := rabbitlab.New(t, rabbitlab.Options{TLS: true})
	vhost := server.NewVhost(t)
	lab.Require(t, server.SetUser("weir", "secret", "monitoring"))
	lab.Require(t, server.Permit("weir", vhost, rabbitlab.Permissions{}))
	lab.Require(t, server.SetPolicy(vhost, "expiry", ".*", map[string]int{"expires": 60000}))

	conn, err := amqp.DialTLS("amqps://weir:secret@"+server.TLSAddress+"/"+vhost, server.Certificates.ClientConfig())
	lab.Require(t, err)
	lab.Require(t, conn.Close())

	server.Kill()
	if lab.Listens(server.Address)() == nil {
		t.Error("the broker outlived Kill")
	}
}
