package tockweb

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const rowsPerPage, previewRows = 50, 10

// An item is what the rows of every list have in common.
type item struct {
	Name, URL string
	Note      string  // tells it from others of its name, and is searched with it
	States    []state // from the worst; never empty
}

func (i *item) common() *item { return i }

// Buttons is for the rows that have none.
func (*item) Buttons() []button { return nil }

// A row embeds an item.
type row interface{ common() *item }

// A listing says how one type of row is listed. Every list can be searched, filtered by
// state, and sorted by any column. Unless it is, the worst come first.
type listing[T row] struct {
	route, noun string // the noun is plural, and picks the cells in tables.html
	nameLabel   string
	columns     []column[T]      // after the name and the state
	busiest     func(a, b T) int // the order of those in the same state; by name if nil
	hasButtons  bool
	none        string // what to say if there is no row at all
}

// A column is sorted so that what is most worth seeing comes first, unless its
// order is reversed.
type column[T row] struct {
	label, class string
	compare      func(a, b T) int // nil if it cannot be sorted
}

func numberColumn[T row, N cmp.Ordered](label string, figure func(T) N) column[T] {
	return column[T]{label, "number", mostFirst(figure)}
}

func (c column[T]) key() string { return strings.ReplaceAll(strings.ToLower(c.label), " ", "-") }

func (l listing[T]) allColumns() []column[T] {
	return append([]column[T]{
		{l.nameLabel, "", func(a, b T) int { return compareNames(a.common().Name, b.common().Name) }},
		{"State", "", leastFirst(func(row T) state { return row.common().States[0] })},
	}, l.columns...)
}

// A selection is which rows of a list are shown, and in what order.
type selection struct {
	scope               []string // parameters, as link takes them, that say whose rows they are
	search, state, sort string   // sort is a column's key, after a minus if it is reversed
}

func (s selection) link(route string, more ...string) string {
	return link(route, slices.Concat(s.scope, []string{"search", s.search, "state", s.state, "sort", s.sort}, more)...)
}

// A table is some rows of a list, ready for its template.
type table[T row] struct {
	Title, Noun string
	Headings    []heading
	HasButtons  bool
	Rows        []placed[T]
	Empty       string // why there are no rows

	Search *searchForm // nil if all rows are shown
	Tabs   []tab
	Links  []anchor // beside the title
	Pager  pager
	Stores []storeStatus // that the rows were read from
}

// A placed row has the ID of its place in the table, which an action leads back to even
// if the row has gone.
type placed[T any] struct {
	Row   T
	Place string
}

type heading struct{ Label, Class, URL, Sorted string }

type tab struct {
	Label, Count, URL string
	Current           bool
}

type searchForm struct {
	Action, Value, ClearURL string
	Hidden                  map[string]string
}

type pager struct {
	First, Last, Total int // counted from 1
	Previous, Next     string
	AllURL             string // of a preview that leaves rows out
}

// preview returns the first few rows that match search, with links to the whole list.
func (l listing[T]) preview(r *request, rows []T, search string, scope ...string) table[T] {
	s := selection{scope: scope, search: search}
	rows = matching(rows, search)
	t := l.table(r, firstInOrder(previewRows, rows, l.fullOrder(s)), s)
	if t.Pager.Total = len(rows); len(rows) > previewRows {
		t.Pager.AllURL = s.link(l.route)
		if search == "" {
			t.Search = l.searchForm(s)
		}
	}
	return t
}

// screen returns the page of the list that the request asks for. A number past the end
// gives the last page, since a list may shrink while it is shown.
func (l listing[T]) screen(r *request, rows []T, scope ...string) (screen, error) {
	s, err := l.selection(r, scope)
	number, numberErr := r.number("page")
	if err = cmp.Or(err, numberErr); err != nil {
		return screen{}, err
	}
	rows = matching(rows, s.search)
	tabs := l.tabs(rows, s)
	if wanted, ok := parseState(s.state); ok {
		rows = slices.DeleteFunc(rows, func(row T) bool { return !slices.Contains(row.common().States, wanted) })
	}
	last := max((len(rows)+rowsPerPage-1)/rowsPerPage, 1)
	n := int(min(max(number, 1), int64(last)))
	p := pager{First: (n-1)*rowsPerPage + 1, Last: min(n*rowsPerPage, len(rows)), Total: len(rows)}
	if n > 1 {
		p.Previous = s.link(l.route, "page", strconv.Itoa(n-1))
	}
	if n < last {
		p.Next = s.link(l.route, "page", strconv.Itoa(n+1))
	}
	t := l.table(r, firstInOrder(p.Last, rows, l.fullOrder(s))[p.First-1:], s)
	t.Title, t.Tabs, t.Search, t.Pager, t.Stores = "", tabs, l.searchForm(s), p, r.storeStatuses()

	result := screen{Template: "list", View: t, Title: capitalized(l.noun), Live: true}
	if r.subject != nil {
		result.Parent = []anchor{r.subject.anchor()}
	}
	return result, nil
}

func (l listing[T]) selection(r *request, scope []string) (selection, error) {
	s := selection{scope, parseSearch(r.query.Get("search")), r.query.Get("state"), strings.ToLower(strings.TrimSpace(r.query.Get("sort")))}
	if wanted, ok := parseState(s.state); ok {
		s.state = wanted.String()
	} else if s.state != "" {
		return s, badParameter("state", s.state, "one of those that the list offers")
	}
	if s.sort != "" && l.order(s.sort) == nil {
		return s, badParameter("sort", s.sort, "the heading of a column")
	}
	return s, nil
}

// matching returns a copy of the rows that have every word of search, in any case.
func matching[T row](rows []T, search string) []T {
	words := strings.Fields(strings.ToLower(search))
	return slices.DeleteFunc(slices.Clone(rows), func(row T) bool {
		return slices.ContainsFunc(words, func(word string) bool {
			return !strings.Contains(strings.ToLower(row.common().Name), word) && !strings.Contains(strings.ToLower(row.common().Note), word)
		})
	})
}

func (l listing[T]) tabs(rows []T, s selection) []tab {
	var counts [stateCount]int
	for _, row := range rows {
		for _, st := range row.common().States {
			counts[st]++
		}
	}
	newTab := func(label, word string, n int) tab {
		other := s
		other.state = word
		return tab{label, formatCount(n), other.link(l.route), word == s.state}
	}
	tabs := []tab{newTab("all", "", len(rows))}
	for st := range stateCount {
		if counts[st] > 0 || st.String() == s.state {
			tabs = append(tabs, newTab(st.String(), st.String(), counts[st]))
		}
	}
	return tabs
}

func (l listing[T]) table(r *request, rows []T, s selection) table[T] {
	t := table[T]{Title: capitalized(l.noun), Noun: l.noun, HasButtons: l.hasButtons && r.handler.allowActions, Rows: place(r, rows), Empty: l.none}
	if s.search != "" || s.state != "" {
		t.Empty = fmt.Sprintf("No %s match.", l.noun)
	}
	for _, c := range l.allColumns() {
		h, other := heading{Label: c.label, Class: c.class}, s
		switch other.sort = c.key(); s.sort {
		case c.key():
			h.Sorted, other.sort = "sorted", "-"+c.key()
		case "-" + c.key():
			h.Sorted = "reversed"
		}
		if c.compare != nil {
			h.URL = other.link(l.route)
		}
		t.Headings = append(t.Headings, h)
	}
	return t
}

func (l listing[T]) searchForm(s selection) *searchForm {
	f := &searchForm{Action: link(l.route), Value: s.search, Hidden: map[string]string{"state": s.state, "sort": s.sort}}
	for i := 0; i < len(s.scope); i += 2 {
		f.Hidden[s.scope[i]] = s.scope[i+1]
	}
	if s.search != "" {
		s.search = ""
		f.ClearURL = s.link(l.route)
	}
	return f
}

func place[T any](r *request, rows []T) []placed[T] {
	r.tables++
	all := make([]placed[T], len(rows))
	for i, row := range rows {
		all[i] = placed[T]{row, fmt.Sprintf("row-%d-%d", r.tables, i+1)}
	}
	return all
}

// rowsOfEach joins the rows of sources. If those are several, each row names its own.
func rowsOfEach[T row](sources []*Source, rowsOf func(*Source) []T) (all []T) {
	for _, s := range sources {
		for _, row := range rowsOf(s) {
			if i := row.common(); len(sources) > 1 {
				i.Note = strings.TrimPrefix(i.Note+" · "+s.name, " · ")
			}
			all = append(all, row)
		}
	}
	return all
}

// Unplaced returns the rows alone.
func (t table[T]) Unplaced() []T { return mapped(t.Rows, func(p placed[T]) T { return p.Row }) }
