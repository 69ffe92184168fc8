// Router advertises an IPv6 router and a prefix on one link, with the timing
// that RFC 4861 lays down.
//
//	cd examples/router && go build
//	sudo ./router -interface veth0 -prefix 2001:db8::/64
//
// It needs a raw socket. Hosts that hear it will take addresses from the prefix
// and send it their traffic, so try it only on a link of your own.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"syscall"

	"github.com/mdlayher/ndp"
	"golang.org/x/net/ipv6"
)

func main() {
	name := flag.String("interface", "", "network interface to advertise on")
	var prefix netip.Prefix
	flag.TextVar(&prefix, "prefix", prefix, "IPv6 /64 for hosts to take addresses from")
	flag.Parse()
	if *name == "" || !prefix.Addr().Is6() || prefix.Bits() != 64 {
		log.Fatal("usage: router -interface NAME -prefix 2001:db8::/64")
	}
	if err := run(*name, prefix); err != nil {
		log.Fatal(err)
	}
}

func run(name string, prefix netip.Prefix) error {
	ifi, err := net.InterfaceByName(name)
	if err != nil {
		return fmt.Errorf("interface %s: %w", name, err)
	}
	c, _, err := ndp.Listen(ifi, ndp.LinkLocal)
	if err != nil {
		return err
	}
	defer c.Close()
	err = errors.Join(
		c.JoinGroup(netip.IPv6LinkLocalAllRouters()),
		c.SetControlMessage(ipv6.FlagHopLimit, true),
	)
	if err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return serve(ctx, c, prefix)
}
