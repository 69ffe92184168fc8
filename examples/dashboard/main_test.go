package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestItShowsEveryKindOfWorkAndLeavesNoFile(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stdout, w := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		defer w.Close()
		ended <- run(ctx, "127.0.0.1:0", w)
	}()
	url, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatalf("printed no URL: %v", <-ended)
	}

	// Each of these comes as the work goes on.
	unseen := []string{"orders", "webhooks", "deadlines", "sessions", "checkout", " is paused", " behind", "502 Bad Gateway"}
	for deadline := time.Now().Add(time.Minute); len(unseen) > 0; time.Sleep(100 * time.Millisecond) {
		page := get(t, strings.TrimSpace(url))
		unseen = slices.DeleteFunc(unseen, func(text string) bool { return strings.Contains(page, text) })
		if time.Now().After(deadline) {
			t.Fatalf("the page never showed %q", unseen)
		}
	}

	cancel()
	if err := <-ended; err != nil {
		t.Error(err)
	}
	if left, err := os.ReadDir(temporary); len(left) > 0 || err != nil {
		t.Errorf("left %v, %v", left, err)
	}
}

func get(t *testing.T, url string) string {
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatal(response.Status, err)
	}
	return string(page)
}
