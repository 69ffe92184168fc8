// Package browsertest tests package tockweb in a real Chromium. It is a module of
// its own, so that programs which use tock do not depend on the browser's driver.
//
// The tests skip if no browser is found, unless TOCK_REQUIRE_CHROMIUM is set.
package browsertest

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// ErrNoChromium means that no browser is installed.
var ErrNoChromium = errors.New("found no Chromium on PATH; install it, or name it in TOCK_CHROMIUM")

// Start starts a headless browser, which runs until stop is called. Tabs are opened
// with [chromedp.NewContext] on the context that it returns.
func Start(ctx context.Context) (browser context.Context, stop func(), err error) {
	path, err := findChromium()
	if err != nil {
		return nil, nil, err
	}
	ctx, stopProcess := chromedp.NewExecAllocator(ctx, slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path),
		chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("font-render-hinting", "none"),
		// A page that asked for anything of another host would get an error in its console.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	})...)
	browser, closeTab := chromedp.NewContext(ctx)
	stop = func() {
		closeTab()
		stopProcess()
	}
	if err := chromedp.Do(browser); err != nil {
		stop()
		return nil, nil, err
	}
	return browser, stop, nil
}

func findChromium() (string, error) {
	if name := os.Getenv("TOCK_CHROMIUM"); name != "" {
		return exec.LookPath(name)
	}
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", ErrNoChromium
}

// PreferScheme makes a tab prefer the colour scheme "light" or "dark".
func PreferScheme(tab context.Context, scheme string) error {
	_, err := chromedp.Call(tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	return err
}
