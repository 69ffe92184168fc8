package harness

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
)

// A Machine is the hardware and the Go version that results came from.
type Machine struct {
	CPU        string `json:"cpu"`
	Cores      int    `json:"cores"`
	GOMAXPROCS int    `json:"gomaxprocs"`
	OS         string `json:"os"`
	Arch       string `json:"arch"`
	Go         string `json:"go"`
}

func (m Machine) String() string {
	return fmt.Sprintf("%s, %d cores, GOMAXPROCS %d, %s/%s, %s", m.CPU, m.Cores, m.GOMAXPROCS, m.OS, m.Arch, m.Go)
}

func thisMachine() Machine {
	return Machine{cpuName(), runtime.NumCPU(), runtime.GOMAXPROCS(0), runtime.GOOS, runtime.GOARCH, runtime.Version()}
}

func cpuName() string {
	var name string
	switch runtime.GOOS {
	case "linux":
		info, _ := os.ReadFile("/proc/cpuinfo")
		_, rest, _ := strings.Cut(string(info), "model name")
		line, _, _ := strings.Cut(rest, "\n")
		_, name, _ = strings.Cut(line, ":")
	case "darwin":
		out, _ := exec.Command("sysctl", "-n", "machdep.cpu.brand_string").Output()
		name = string(out)
	case "windows":
		name = os.Getenv("PROCESSOR_IDENTIFIER")
	}
	return cmp.Or(strings.TrimSpace(name), "unknown CPU")
}
