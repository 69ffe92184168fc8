// Screenshot makes the pictures of the page in docs/: it runs examples/dashboard,
// watches it until the charts have filled, and saves web.png and web-dark.png. From
// the root of the repository:
//
//	go run -C tockweb/browsertest ./screenshot
//
// The pictures in docs/ are set in Inter, which the page uses where it is installed.
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/tocklib/tock/tockweb/browsertest"
)

const (
	repository    = "../.."
	width, height = 1440, 900
	scale         = 1.5
)

func main() {
	dir := flag.String("dir", filepath.Join(repository, "docs"), "where to save the pictures")
	watch := flag.Duration("watch", 59*time.Second, "how long to let the charts fill")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *dir, *watch)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir string, watch time.Duration) error {
	tab, stopBrowser, err := browsertest.Start(ctx)
	if err != nil {
		return err
	}
	defer stopBrowser()
	url, stopExample, err := startExample(ctx)
	if err != nil {
		return err
	}
	defer stopExample()

	err = chromedp.Do(tab, chromedp.EmulateViewport(width, height, chromedp.EmulateScale(scale)), chromedp.Navigate(url), chromedp.Sleep(watch))
	if err != nil {
		return err
	}
	for scheme, name := range map[string]string{"light": "web.png", "dark": "web-dark.png"} {
		if err := browsertest.PreferScheme(tab, scheme); err != nil {
			return err
		}
		picture, err := chromedp.Run(tab, chromedp.CaptureScreenshot())
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name), picture, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// startExample builds the example and runs that, because "go run" would not pass on
// the signal that stops it.
func startExample(ctx context.Context) (url string, stop func(), err error) {
	dir, err := os.MkdirTemp("", "tock-screenshot-")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(dir) // the program runs on without its file
	program := filepath.Join(dir, "dashboard")
	if out, err := exec.CommandContext(ctx, "go", "build", "-C", repository, "-o", program, "./examples/dashboard").CombinedOutput(); err != nil {
		return "", nil, fmt.Errorf("build the example: %w\n%s", err, out)
	}

	example := exec.Command(program)
	example.Stderr = os.Stderr
	stdout, err := example.StdoutPipe()
	if err != nil {
		return "", nil, err
	}
	if err := example.Start(); err != nil {
		return "", nil, err
	}
	stop = func() {
		_ = example.Process.Signal(os.Interrupt)
		_ = example.Wait()
	}
	if url, err = bufio.NewReader(stdout).ReadString('\n'); err != nil {
		stop()
		return "", nil, fmt.Errorf("the example printed no URL: %w", err)
	}
	return strings.TrimSpace(url), stop, nil
}
