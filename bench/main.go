// Bench measures tock beside the standard library's ways of doing the same
// work, on this machine, and prints the results.
//
//	go run ./bench                      the headline rows, in under a minute
//	go run ./bench -list                every workload and its contenders
//	go run ./bench -workloads storm     one workload, family, grid or section
//	go run ./bench -full -json r.json   everything, at full length
//
// The module in the directory peers adds other libraries to the same workloads.
// The method is in docs/performance.md.
package main

import (
	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/suite"
)

func main() { harness.Main(suite.Workloads()) }
