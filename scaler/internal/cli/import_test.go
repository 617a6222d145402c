package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const importedWPA = `{"apiVersion": "k8s.practo.dev/v1", "kind": "WorkerPodAutoScaler", "metadata": {"name": "mail"}, "spec": {
	"deploymentName": "mail", "maxReplicas": 3, "targetMessagesPerWorker": 2, "queueURI": "https://sqs.eu-west-1.amazonaws.com/1/mail"}}`

func runImport(input string, args ...string) (stdout, stderr string, err error) {
	var out, errs bytes.Buffer
	root := newRootCommand()
	root.SetArgs(append([]string{"import", "-f", "-"}, args...))
	root.SetIn(strings.NewReader(input))
	root.SetOut(&out)
	root.SetErr(&errs)
	err = root.Execute()
	return out.String(), errs.String(), err
}

func TestImportWritesWhatItCanAndFailsForTheRest(t *testing.T) {
	t.Parallel()
	stdout, stderr, err := runImport(importedWPA + `{"kind": "ScaledJob", "metadata": {"name": "a\u001b[2J"}}`)
	if err == nil || !strings.Contains(err.Error(), "1 of 2") || !strings.Contains(stdout, "kind: QueueAutoscaler") {
		t.Errorf("got the error %v and the output:\n%s", err, stdout)
	}
	if !strings.Contains(stderr, "not converted") || strings.Contains(stderr, "\x1b") {
		t.Errorf("got the notes %q", stderr)
	}
	if _, _, err := runImport(""); err == nil {
		t.Error("empty input was no error")
	}
}

func TestImportReplacesOnlyItsOwnValues(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "values.yaml")
	for range 2 {
		if _, _, err := runImport(importedWPA, "--values", path); err != nil {
			t.Fatal(err)
		}
	}
	const own = "replicas: 2\n"
	if err := os.WriteFile(path, []byte(own), 0o600); err != nil {
		t.Fatal(err)
	}
	stdout, _, err := runImport(importedWPA, "--values", path)
	if kept, _ := os.ReadFile(path); err == nil || stdout != "" || string(kept) != own {
		t.Errorf("got the error %v, the output %q and the file %q", err, stdout, kept)
	}
}
