package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/durable/sqlite"
)

const connectTimeout = 10 * time.Second

var (
	postgresURL = regexp.MustCompile(`^postgres(ql)?://`)
	// clearURL has no @ but one that ends the user and password. With any other,
	// part of a password could be taken for a host or a database, and be printed.
	clearURL = regexp.MustCompile(`^[a-z]+://([^@/?#]*@)?[^@]*$`)
	// password matches the part of an address that holds one, or may.
	password = regexp.MustCompile(`(?is)password\s*=.*|:.*@`)
	// usualParameter is one that no password is likely to spell after an &.
	usualParameter = regexp.MustCompile(`^(host|port|user|dbname|options|ssl[a-z]+|[a-z]+(_[a-z]+)+)=`)
	notAFile       = regexp.MustCompile(`(?is)://|^\s*postgres(ql)?:|\b(password|host|dbname)\s*=|^[^/\\]{2,}:.*@`)
)

// use calls f with the queue, which must exist.
func (in *invocation) use(ctx context.Context, f func(*durable.Queue) error) error {
	return in.useWith(ctx, f, durable.MustExist())
}

// useOrCreate is like use, but makes a queue where there is no file, or on a
// server. It does not add one to a file that holds something else.
func (in *invocation) useOrCreate(ctx context.Context, f func(*durable.Queue) error, opt durable.StoreOption) error {
	err := in.useWith(ctx, f, opt, durable.MustExist())
	if !errors.Is(err, durable.ErrNoQueue) || !errors.Is(err, os.ErrNotExist) && !postgresURL.MatchString(in.address) {
		return err
	}
	return in.useWith(ctx, func(q *durable.Queue) error {
		fmt.Fprintln(in.stderr, "tockjobs: created a new queue")
		return f(q)
	}, opt)
}

func (in *invocation) useWith(ctx context.Context, f func(*durable.Queue) error, opts ...durable.StoreOption) error {
	var (
		store durable.Store
		err   error
	)
	switch {
	case postgresURL.MatchString(in.address):
		var pool *pgxpool.Pool
		if pool, err = connect(ctx, in.address); err != nil {
			return err
		}
		defer pool.Close()
		store, err = postgres.New(ctx, pool, opts...)
	case notAFile.MatchString(in.address):
		return errors.New("--db must be a file's name, or a URL that begins with postgres://")
	default:
		store, err = sqlite.Open(ctx, in.address, opts...)
	}
	if err != nil {
		return err
	}
	err = f(durable.New(store))
	return cmp.Or(err, store.Close())
}

func connect(ctx context.Context, url string) (*pgxpool.Pool, error) {
	if !clearURL.MatchString(url) {
		return nil, errors.New("the PostgreSQL URL is ambiguous: percent-encode any @, /, ? or # within its parts")
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// pgx quotes the URL, and is sure to hide a password only if it can parse it.
		if password.MatchString(strings.SplitN(url, "//", 2)[1]) {
			return nil, errors.New("the PostgreSQL URL is invalid; give its password in PGPASSWORD instead to see why")
		}
		return nil, err
	}
	if mayEchoPassword(url) {
		return nil, errors.New("the PostgreSQL URL is ambiguous: percent-encode any & in its password, or put the password last")
	}
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, connectTimeout)
	return pgxpool.NewWithConfig(ctx, config)
}

// mayEchoPassword reports whether what follows a password in a URL's query could be
// the rest of it. The server would take that for a setting, and quote it in an error.
func mayEchoPassword(url string) bool {
	_, query, _ := strings.Cut(url, "?")
	after := false
	for pair := range strings.SplitSeq(query, "&") {
		if after && !usualParameter.MatchString(pair) {
			return true
		}
		after = after || strings.HasPrefix(pair, "password=")
	}
	return false
}

// hidePasswords removes from a message the passwords of any addresses among
// args, which it may quote if one was given in the wrong place.
func hidePasswords(message string, args []string) string {
	for _, arg := range args {
		for _, secret := range password.FindAllString(arg, -1) {
			quoted := strconv.Quote(secret)
			message = strings.NewReplacer(secret, "[hidden]", quoted[1:len(quoted)-1], "[hidden]").Replace(message)
		}
	}
	return message
}
