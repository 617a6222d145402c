package lab_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/weirscale/weir/internal/lab"
)

func TestKillEndsAChildThatLeftTheGroup(t *testing.T) {
	process := lab.NewProcess(t, shell(`setsid sh -c 'echo $$; exec sleep 600' & wait`))
	lab.Eventually(t, "the child starts", func() error {
		if !strings.HasSuffix(process.Logs(), "\n") {
			return errors.New("it has not given its ID")
		}
		return nil
	})
	process.Kill()
	lab.Eventually(t, "the child ends", func() error {
		// One that has ended but is not reaped yet has no command line.
		if command, _ := os.ReadFile("/proc/" + strings.TrimSpace(process.Logs()) + "/cmdline"); len(command) > 0 {
			return errors.New(string(command))
		}
		return nil
	})
}
