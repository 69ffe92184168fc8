//go:build unix && !linux

package cpuyield

func openSelfPipe() (*selfPipe, error) { return openPipe() }
