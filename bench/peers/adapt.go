package main

import (
	"time"

	"github.com/tocklib/tock/bench/internal/load"
	"github.com/tocklib/tock/bench/internal/tasks"
)

// peerWorkloads are those in which a peer delays tasks.
var peerWorkloads = []string{tasks.Delay, tasks.Park, tasks.Storm}

// must ends the round if a peer refuses a call that it should accept.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// sleepOn makes a Sleep for a peer that has only callbacks.
func sleepOn(after load.AfterFunc) func(time.Duration) {
	return func(d time.Duration) {
		woken := make(chan struct{})
		after(d, func() { close(woken) })
		<-woken
	}
}
