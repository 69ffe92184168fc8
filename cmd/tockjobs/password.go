package main

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	// password matches the part of an address that holds one, or may.
	password = regexp.MustCompile(`(?is)password\s*=.*|:.*@`)
	// clearURL has no @ but one that ends the user and password. With any other,
	// part of a password could be taken for a host or a database, and be printed.
	clearURL = regexp.MustCompile(`^[a-z]+://([^@/?#]*@)?[^@]*$`)
	// setting is one keyword and value of libpq's.
	setting = regexp.MustCompile(`(?s)([^\s=]+)\s*=\s*('(?:\\.|[^'\\])*'|(?:\\.|\S)*)`)
	// usualParameter is one that the rest of a password is unlikely to spell.
	usualParameter = regexp.MustCompile(`^(host|hostaddr|port|user|dbname|database|service|passfile|options|ssl[a-z]+|[a-z]+(_[a-z]+)+)=`)
)

// checkUnambiguous refuses a connection string in which part of a password could
// be taken for something else, which pgx or the server would quote in an error.
func checkUnambiguous(connString string) error {
	if postgresScheme.MatchString(connString) {
		_, query, _ := strings.Cut(connString, "?")
		switch {
		case !clearURL.MatchString(connString):
			return errors.New("the PostgreSQL URL is ambiguous: percent-encode any @, /, ? or # within its parts")
		case passwordMayRunOn(strings.Split(query, "&")):
			return errors.New("the PostgreSQL URL is ambiguous: percent-encode any & in its password, or put the password last")
		}
		return nil
	}

	var pairs []string
	for _, match := range setting.FindAllStringSubmatch(connString, -1) {
		keyword, value := match[1], match[2]
		mayHoldEquals := strings.HasSuffix(keyword, "password") || keyword == "options" || strings.HasPrefix(value, "'")
		if strings.Contains(value, "=") && !mayHoldEquals {
			return errors.New("the PostgreSQL settings are ambiguous: give each a value, put only spaces between them, and put a value that holds = in single quotes")
		}
		pairs = append(pairs, keyword+"="+value)
	}
	if passwordMayRunOn(pairs) {
		return errors.New("the PostgreSQL settings are ambiguous: put the password last, and in single quotes if it holds a space")
	}
	return nil
}

// passwordMayRunOn reports whether a name=value pair after the password could be
// the rest of it.
func passwordMayRunOn(pairs []string) bool {
	i := slices.IndexFunc(pairs, func(pair string) bool { return strings.HasPrefix(pair, "password=") })
	return i >= 0 && slices.ContainsFunc(pairs[i+1:], func(pair string) bool { return !usualParameter.MatchString(pair) })
}

var nameFlags = []string{"--kind", "--key", "--tenant", "--batch", "--after"}

// passwordHider returns what removes from a message the passwords of any addresses
// among args, which it may quote if one was given in the wrong place.
func passwordHider(args []string) *strings.Replacer {
	var pairs []string
	for i, arg := range args {
		flag, _, _ := strings.Cut(arg, "=")
		isName := slices.Contains(nameFlags, flag) || i > 0 && slices.Contains(nameFlags, args[i-1])
		if isName && !strings.Contains(arg, "://") && !strings.Contains(arg, "password") {
			continue // such as the key user:ann@example.com
		}
		for _, secret := range password.FindAllString(unquote(arg), -1) {
			quoted := strconv.Quote(secret)
			pairs = append(pairs, secret, "[hidden]", quoted[1:len(quoted)-1], "[hidden]")
		}
	}
	return strings.NewReplacer(pairs...)
}
