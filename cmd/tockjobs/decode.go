package main

import (
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/internal/duration"
)

// decoders replace kong's own, which would change what is not UTF-8, take job
// 010 for job 8, and report a bad time in the terms of Go's layouts.
func decoders() []kong.Option {
	return []kong.Option{
		decoder(func(text string) (string, error) { return text, nil }),
		decoder(parseNumber[int]),
		decoder(parseNumber[int64]),
		decoder(parseState),
		decoder(func(text string) (time.Duration, error) { return duration.Parse(unquote(text)) }),
		decoder(parseRate),
		decoder(func(text string) (instant, error) { return parseInstant(text, time.Local) }),
		decoder(parseIDs),
	}
}

var negativeNumber = regexp.MustCompile(`^-\d`)

// decoder has parse read every flag and argument of type T.
func decoder[T any](parse func(string) (T, error)) kong.Option {
	return kong.TypeMapper(reflect.TypeFor[T](), kong.MapperFunc(func(ctx *kong.DecodeContext, target reflect.Value) error {
		text := ctx.Scan.Peek().String()
		if negativeNumber.MatchString(text) { // kong would take it for a flag
			ctx.Scan.Pop()
		} else if _, err := ctx.Scan.PopValue("a"); err != nil {
			return err
		}
		value, err := parse(text)
		target.Set(reflect.ValueOf(value))
		return err
	}))
}

func parseNumber[T int | int64](text string) (T, error) {
	n, err := strconv.ParseInt(unquote(text), 10, reflect.TypeFor[T]().Bits())
	if err != nil {
		return 0, fmt.Errorf("expected a whole number but got %q", text)
	}
	return T(n), nil
}

// An idList is the job IDs in one argument.
type idList []int64

var groupedThousands = regexp.MustCompile(`^#?\d{1,3}(,\d{3})+$`)

// parseIDs reads IDs with commas or white space between them, each perhaps after a #.
func parseIDs(text string) (idList, error) {
	var ids idList
	for word := range strings.FieldsSeq(text) {
		if groupedThousands.MatchString(strings.TrimSuffix(word, ",")) {
			return nil, fmt.Errorf("%q could be one ID or several; put spaces between IDs, and no comma within one", word)
		}
		for number := range strings.FieldsSeq(strings.ReplaceAll(word, ",", " ")) {
			id, err := parseNumber[int64](strings.TrimPrefix(number, "#"))
			if err != nil {
				return nil, err
			}
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 {
		return nil, fmt.Errorf("expected a whole number but got %q", text)
	}
	return ids, nil
}

func parseState(text string) (state durable.State, err error) {
	err = state.UnmarshalText([]byte(unquote(text)))
	return state, err
}
