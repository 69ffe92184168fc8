// Screenshot makes the pictures of the page in docs/: it runs examples/dashboard,
// watches it until the charts have filled, and saves web.png and web-dark.png. From
// the root of the repository:
//
//	go run -C tockweb/browsertest ./screenshot
//
// With -all it also saves every screen, wide and narrow, light and dark, for a look
// after a change. Give it another -dir then.
//
// The pictures in docs/ are set in Inter, which the page uses where it is installed.
package main

import (
	"bufio"
	"context"
	"errors"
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
	all := flag.Bool("all", false, "save every screen too")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *dir, *watch, *all)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir string, watch time.Duration, all bool) error {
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
	if all {
		return saveEveryScreen(tab, url, dir)
	}
	return nil
}

// screens are addresses in the example, each with a button to press there, if any.
var screens = map[string][2]string{
	"overview": {""}, "find": {"find?search=re"}, "problems": {"problems"}, "error": {"job?id=0"},
	"queue": {"queue"}, "kinds": {"kinds"}, "kind": {"kind?kind=charge-card"}, "refused": {"kind?kind=newsletter", "Hold"},
	"tenants": {"tenants"}, "tenant": {"tenant?kind=send-receipt&tenant=umbrella"},
	"repeats": {"repeats"}, "repeat": {"repeat?name=stock"},
	"batches": {"batches"}, "batch": {"batch?batch=spring-catalog&tenant=initech"},
	"jobs": {"jobs?state=dead"}, "job": {"job?id=1"}, "notice": {"job?id=2000", "Run now"},
	"confirm": {"delete-all?state=dead"}, "bulk": {"delete-all?state=done&kind=sync-stock", "Delete"},
	"group": {"group"}, "all-series": {"all-series"}, "series": {"series?id=2&name=refresh-rates"},
	"wheel": {"wheel"}, "timeouts": {"timeouts"},
	"scheduler": {"scheduler"}, "classes": {"classes"}, "class": {"class?name=cpu&class=search"},
}

func saveEveryScreen(tab context.Context, url, dir string) error {
	for name, screen := range screens {
		if err := chromedp.Do(tab, chromedp.Navigate(url+screen[0])); err != nil {
			return err
		}
		if screen[1] != "" {
			press := fmt.Sprintf(`[...document.querySelectorAll("main button")].find((b) => b.innerText.startsWith(%q)).click()`, screen[1])
			if _, err := chromedp.RunResponse(tab, chromedp.Evaluate[chromedp.Void](press)); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		for _, width := range []int64{1280, 320} {
			for _, scheme := range []string{"light", "dark"} {
				if err := saveWhole(tab, width, scheme, filepath.Join(dir, fmt.Sprintf("%s-%d-%s.png", name, width, scheme))); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func saveWhole(tab context.Context, width int64, scheme, file string) error {
	if err := errors.Join(chromedp.Do(tab, chromedp.EmulateViewport(width, 600)), browsertest.PreferScheme(tab, scheme)); err != nil {
		return err
	}
	picture, err := chromedp.Run(tab, chromedp.FullScreenshot(100))
	if err != nil {
		return err
	}
	return os.WriteFile(file, picture, 0o644)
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
