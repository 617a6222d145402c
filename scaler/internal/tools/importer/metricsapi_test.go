package importer_test

import (
	"strings"
	"testing"

	"github.com/weirscale/weir/scaler/internal/tools/importer"
)

// triggerCase is one or more triggers, and text that the values and the notes must have. No values means that it fails.
type triggerCase struct{ triggers, values, note string }

// convertEach gives the triggers a TriggerAuthentication named login, which has these parameters in a Secret.
func convertEach(t *testing.T, parameters []string, tests []triggerCase) {
	t.Helper()
	var refs []string
	for _, name := range parameters {
		refs = append(refs, "{parameter: "+name+", name: login, key: "+name+"}")
	}
	auth := "---\napiVersion: keda.sh/v1alpha1\nkind: TriggerAuthentication\nmetadata: {name: login}\nspec: {secretTargetRef: [" + strings.Join(refs, ", ") + "]}\n"
	for _, test := range tests {
		out := convert(t, scaledObject("worker", "", test.triggers)+auth, importer.Options{})
		if (out.Failed > 0) != (test.values == "") || !strings.Contains(out.values, test.values) || !strings.Contains(out.notes, test.note) {
			t.Errorf("%s\nwant %q and the note %q, got:\n%s%s", test.triggers, test.values, test.note, out.values, out.notes)
		}
	}
}

func TestMetricsAPI(t *testing.T) {
	t.Parallel()
	api := func(metadata string) string {
		return "{type: metrics-api, authenticationRef: {name: login}, metadata: {targetValue: '5', " + metadata + "}}"
	}
	const stats = "url: 'http://api.shop/stats?queue=a', valueLocation: "
	convertEach(t, []string{"token", "apiKey"}, []triggerCase{
		{api(stats + "queue.waiting"), "readyField: queue.waiting\n    url: json+http://api.shop/stats?queue=a\n", "count of waiting"},
		{api(stats+"a") + ", " + api(stats+"b"), "readyField: b", "the 2 queues"},
		{api(stats + "jobs, format: prometheus"), "url: metrics+http://", "adds up"},
		{api(stats + "n, authMode: bearer"), "tokenFile:\n      secretKeyRef:\n        key: token", ""},
		{api(stats + "n, authMode: apiKey"), "httpConfigFile:", "http_headers"},
		{api(stats + "n, authMode: apiKey, method: query"), "urlFile:", "any API key"},
		{api("url: 'https://u:hunter2@api.shop/stats?api_key=hunter2', valueLocation: n"), "passwordFile:", "json+https://api.shop/stats with the query"},
		{api(stats + "n, format: xml"), "", "reads json and prometheus"},
		{api(stats + "n, aggregateFromKubeServiceEndpoints: 'true'"), "", "reads one URL"},
	})
}
