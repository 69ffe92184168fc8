package cron_test

import (
	"fmt"
	"log"
	"time"

	"github.com/tocklib/tock/cron"
)

func ExampleParse() {
	s, err := cron.Parse("30 9 * * MON-FRI", nil)
	if err != nil {
		log.Fatal(err)
	}
	friday := time.Date(2025, time.March, 7, 12, 0, 0, 0, time.UTC)
	fmt.Println(s.Next(friday).Format(time.RFC1123))
	// Output: Mon, 10 Mar 2025 09:30:00 UTC
}

// Los Angeles had no 02:30 on 9 March 2025. That day's run is not lost.
func ExampleParse_daylightSaving() {
	s, err := cron.Parse("CRON_TZ=America/Los_Angeles 30 2 * * *", nil)
	if err != nil {
		log.Fatal(err)
	}
	t := time.Date(2025, time.March, 8, 0, 0, 0, 0, time.UTC)
	for range 3 {
		t = s.Next(t)
		fmt.Println(t.Format("Jan 2 15:04 MST"))
	}
	// Output:
	// Mar 8 02:30 PST
	// Mar 9 03:00 PDT
	// Mar 10 02:30 PDT
}

func ExampleParse_impossible() {
	_, err := cron.Parse("0 0 30 2 *", nil)
	fmt.Println(err)
	// Output: cron: spec "0 0 30 2 *": never fires: day of month "30" does not occur in month "2"
}

// The same fields mean other days to other schedulers.
func ExampleParse_dialects() {
	sunday := time.Date(2025, time.March, 9, 0, 0, 0, 0, time.UTC)
	for _, spec := range []string{
		"spring: 0 0 9 ? * 2",
		"quartz: 0 0 9 ? * 2",
		"cron(0 9 ? * 6L 2030)",
	} {
		s, err := cron.Parse(spec, nil)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(s.Next(sunday).Format("Mon 2 Jan 2006 15:04"))
	}
	// Output:
	// Tue 11 Mar 2025 09:00
	// Mon 10 Mar 2025 09:00
	// Fri 25 Jan 2030 09:00
}

func ExampleParse_ambiguous() {
	_, err := cron.Parse("0 0 9 ? * 2", nil)
	fmt.Println(err)
	// Output: cron: spec "0 0 9 ? * 2": ambiguous: for Tuesdays, as in robfig/cron and Spring, write "robfig: 0 0 9 ? * 2"; for Mondays, as in Quartz, write "quartz: 0 0 9 ? * 2"
}
