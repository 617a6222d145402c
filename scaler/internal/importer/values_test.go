package importer_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weirscale/weir/scaler/internal/importer"
)

var update = flag.Bool("update", false, "write the golden files again")

func TestAddressesAndCredentials(t *testing.T) {
	t.Parallel()
	input, err := os.ReadFile("testdata/addresses.yaml")
	must(t, err)
	out := convert(t, string(input), importer.Options{})
	for name, got := range map[string]string{"autoscalers.yaml": out.manifests, "values.yaml": out.values, "notes.txt": out.notes} {
		path := "testdata/addresses." + name
		if *update {
			must(t, os.WriteFile(path, []byte(got), 0o644))
		}
		want, err := os.ReadFile(path)
		must(t, err)
		if got != string(want) {
			t.Errorf("%s differs; see how with -update and git diff", path)
		}
	}
}

func TestQueueNamesFitAVariableInAnyOrder(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("long", 30)
	queues := []string{"plain", "a.b", "a_b", "A-B", long + "1", long + "2", "x-management", "注文", "__"}
	namesOf := func() map[string]string {
		var triggers []string
		for _, queue := range queues {
			triggers = append(triggers, rabbit("queueName: "+queue))
		}
		names := map[string]string{}
		for i, ref := range convert(t, scaledObject("worker", "", triggers...), importer.Options{}).Autoscalers[0].Spec.Queues {
			names[ref.Name] = queues[i]
		}
		return names
	}
	names := namesOf()
	if len(names) != len(queues) || names["plain"] != "plain" {
		t.Errorf("got %v", names)
	}
	for name := range names {
		if len(name) > 63 || strings.HasSuffix(name, "-management") || !regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`).MatchString(name) {
			t.Errorf("the chart would refuse %q", name)
		}
	}
	slices.Reverse(queues)
	if reversed := namesOf(); !maps.Equal(names, reversed) {
		t.Errorf("got %v, and %v in the other order", names, reversed)
	}
}

func TestTheNATSURLLosesItsCredentials(t *testing.T) {
	t.Parallel()
	input := scaledObject("worker", "", "{type: nats-jetstream, metadata: {stream: S, consumer: c}}")
	for user, want := range map[string]string{"": "- shop", "weir:hunter2@": "passwordFile:", "hunter2@": "tokenFile:"} {
		out := convert(t, input, importer.Options{Namespace: "shop", NATSURL: fmt.Sprintf("nats://%snats:4222?domain=hub", user)})
		if !strings.Contains(out.values, "url: nats://nats:4222?domain=hub\n") || !strings.Contains(out.values, want) {
			t.Errorf("want the URL and %q in:\n%s", want, out.values)
		}
	}
}
