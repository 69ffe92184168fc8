module github.com/tocklib/tock/examples/router

go 1.26.0

require (
	github.com/mdlayher/ndp v1.1.0
	github.com/tocklib/tock v0.0.0
	golang.org/x/net v0.59.0
)

require (
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/text v0.42.0 // indirect
)

replace github.com/tocklib/tock => ../..
