//go:build !tock_model

package timers

import (
	"os/exec"
	"testing"
)

// The model needs a build of its own, in which the steps are not compiled away.
func TestEveryInterleavingOfAFewCalls(t *testing.T) {
	goTool, err := exec.LookPath("go")
	if err != nil {
		t.Skip("no go command")
	}
	if out, err := exec.Command(goTool, "test", "-tags=tock_model,tock_portable", ".").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
