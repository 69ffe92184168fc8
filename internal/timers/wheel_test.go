package timers

import "github.com/tocklib/tock/internal/engine"

func newWheel(workers int) *Wheel {
	var config engine.Config
	config.Init(workers)
	w := new(Wheel)
	w.Setup(config)
	return w
}
