package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tocklib/tock/internal/display"
)

// output prints results. Whatever text a job holds, none of it can move the
// cursor, change the terminal or pass for another row.
type output struct {
	to   io.Writer
	json bool
}

// A table's cells come from row, so they are safe to print.
type table [][]string

// print writes value as JSON, or else rows.
func (o output) print(value any, rows table) error {
	if o.json {
		return writeJSON(o.to, value)
	}
	w := tabwriter.NewWriter(o.to, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		if _, err := fmt.Fprintln(w, strings.Join(cells, "\t")); err != nil {
			return err
		}
	}
	return w.Flush()
}

// dropIfEmpty removes the columns with those headings if no row has a value in them.
func (t table) dropIfEmpty(headings ...string) table {
	for _, heading := range headings {
		column := slices.Index(t[0], heading)
		if slices.ContainsFunc(t[1:], func(cells []string) bool { return cells[column] != "-" }) {
			continue
		}
		for i := range t {
			t[i] = slices.Delete(t[i], column, column+1)
		}
	}
	return t
}

func row(values ...any) []string {
	cells := make([]string, len(values))
	for i, value := range values {
		t, isTime := value.(time.Time)
		switch {
		case value == "" || value == false || isTime && t.IsZero():
			cells[i] = "-"
		case value == true:
			cells[i] = "yes"
		case isTime:
			cells[i] = t.Format(time.RFC3339)
		default:
			cells[i] = cell(fmt.Sprint(value))
		}
	}
	return cells
}

// unlessZero returns a count for a column that is mostly empty.
func unlessZero(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

// cell returns text as it is if that cannot mislead, and otherwise quoted.
func cell(text string) string {
	plain := utf8.ValidString(text) && !strings.ContainsFunc(text, unprintable)
	if plain && text != "-" && !strings.HasPrefix(text, `"`) && text == strings.TrimSpace(text) {
		return text
	}
	return strconv.Quote(text)
}

func unprintable(r rune) bool { return !strconv.IsPrint(r) }

// paragraph returns a row for each line of text, which may be a stack trace.
func paragraph(label, text string) table {
	if text == "" {
		return table{row(label, "")}
	}
	var rows table
	for line := range strings.Lines(text) {
		rows = append(rows, []string{label, display.ForTerminal(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    "))})
		label = ""
	}
	return rows
}

// summary returns the start of an error's first line, without passwords.
func summary(message string) string {
	first, _, cut := strings.Cut(display.ErrorText(message, 60), "\n")
	if cut {
		return first + "…"
	}
	return first
}

// oneLine makes a note or an error safe to print. It leaves out the middle of a long
// one, which quotes a long argument between what was tried and why it failed.
func oneLine(text string) string {
	const end = 250
	if len(text) > 3*end {
		text = display.Shorten(text, end) + strings.ToValidUTF8(text[len(text)-end:], "")
	}
	return display.ForTerminal(strings.NewReplacer("\n\t", " ", "\n", " ").Replace(text))
}

// writeJSON also escapes the controls that JSON allows, such as DEL, C1 and
// changes of direction.
func writeJSON(to io.Writer, value any) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	w := bufio.NewWriter(to)
	for _, r := range text.String() {
		if r == '\n' || !unprintable(r) {
			_, _ = w.WriteRune(r) // Flush reports any error
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(w, `\u%04x`, unit)
		}
	}
	return w.Flush()
}
