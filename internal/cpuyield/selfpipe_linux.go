package cpuyield

import (
	"os"

	"golang.org/x/sys/unix"
)

func openSelfPipe() (*selfPipe, error) {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return openPipe()
	}
	f := os.NewFile(uintptr(fd), "tock-poll")
	return newSelfPipe(f, f)
}
