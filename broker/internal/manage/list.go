package manage

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/harelane/harelane/broker/internal/pattern"
	"github.com/harelane/harelane/pkg/service"
)

const (
	defaultPageSize = 100
	maxPageSize     = 500
	maxColumns      = 200
)

// row is one entry of a list. Its fields can be had one by one, so that a long
// list is filtered and sorted without rendering what is off the page.
type row interface {
	field(name string) (value any, ok bool)
	render() object
}

func (o object) field(name string) (any, bool) {
	value, ok := o[name]
	return value, ok
}

func (o object) render() object { return o }

// list applies a request's name, sort, page and columns parameters.
func list[R row](c *call, rows []R) (any, error) {
	total := len(rows)
	paged := c.query.Get("page") != ""
	if paged { // as in RabbitMQ, the filter is a part of paging
		matches, err := c.nameFilter()
		if err != nil {
			return nil, err
		}
		hidden := c.query.Get("exclude_prefix") // the dashboard's addition
		rows = slices.DeleteFunc(rows, func(r R) bool {
			value, _ := r.field("name")
			name, _ := value.(string)
			return !matches(name) || hidden != "" && strings.HasPrefix(name, hidden)
		})
	}
	reverse, err := c.flag("sort_reverse")
	if err != nil {
		return nil, err
	}
	if key := c.query.Get("sort"); key != "" {
		sortRows(rows, key, reverse)
	} else if reverse {
		slices.Reverse(rows)
	}
	if !paged {
		return renderAll(c, rows)
	}
	return renderPage(c, rows, total)
}

func (c *call) nameFilter() (func(string) bool, error) {
	text := c.query.Get("name")
	useRegex, err := c.flag("use_regex")
	if err != nil {
		return nil, err
	}
	if useRegex {
		p, err := pattern.CompileIgnoringCase(text)
		if err != nil {
			return nil, badRequest("name: %v", err)
		}
		return p.MatchString, nil
	}
	text = strings.ToLower(text)
	return func(name string) bool { return strings.Contains(strings.ToLower(name), text) }, nil
}

func renderPage[R row](c *call, rows []R, total int) (any, error) {
	page, err := c.number("page", 1, 1, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	size, err := c.number("page_size", defaultPageSize, 1, maxPageSize)
	if err != nil {
		return nil, err
	}
	pages := (len(rows) + size - 1) / size
	if page > max(pages, 1) {
		reason := fmt.Sprintf("Page out of range, page: %d page size: %d, len: %d", page, size, len(rows))
		return nil, &failure{http.StatusBadRequest, "page_out_of_range", reason}
	}
	items, err := renderAll(c, rows[(page-1)*size:min(page*size, len(rows))])
	return object{
		"items": items, "item_count": len(items), "filtered_count": len(rows), "total_count": total,
		"page": page, "page_size": size, "page_count": pages,
	}, err
}

// renderAll renders the columns that the request asks for, or else all.
func renderAll[R row](c *call, rows []R) ([]object, error) {
	var columns [][]string
	for _, column := range service.SplitList(c.query.Get("columns")) {
		columns = append(columns, strings.Split(column, "."))
	}
	if len(columns) > maxColumns {
		return nil, badRequest("columns names %d fields; the limit is %d", len(columns), maxColumns)
	}
	items := make([]object, len(rows))
	for i, r := range rows {
		if columns == nil {
			items[i] = r.render()
			continue
		}
		items[i] = object{}
		for _, path := range columns {
			if value, ok := lookUp(r, path); ok {
				items[i].put(path, value)
			}
		}
	}
	return items, nil
}

// one renders a single row, with the request's columns.
func one(c *call, r row) (any, error) {
	items, err := renderAll(c, []row{r})
	if err != nil {
		return nil, err
	}
	return items[0], nil
}

func lookUp(r row, path []string) (any, bool) {
	value, ok := r.field(path[0])
	for _, name := range path[1:] {
		inner, isObject := value.(object)
		if !isObject {
			return nil, false
		}
		value, ok = inner[name]
	}
	return value, ok
}

func (o object) put(path []string, value any) {
	last := len(path) - 1
	for _, name := range path[:last] {
		inner, ok := o[name].(object)
		if !ok {
			inner = object{}
			o[name] = inner
		}
		o = inner
	}
	o[path[last]] = value
}

// sortRows orders by one field. Ties keep their order in both directions, so
// that idle rows do not jump about between refreshes.
func sortRows[R row](rows []R, key string, reverse bool) {
	type keyed struct {
		number float64
		text   string
		index  int
		row    R
	}
	keys, path := make([]keyed, len(rows)), strings.Split(key, ".")
	for i, r := range rows {
		value, ok := r.field(key) // a row may know a whole path
		if !ok {
			value, _ = lookUp(r, path)
		}
		keys[i] = keyed{index: i, row: r}
		keys[i].number, keys[i].text = sortKey(value)
	}
	slices.SortFunc(keys, func(a, b keyed) int {
		order := cmp.Or(cmp.Compare(a.number, b.number), strings.Compare(a.text, b.text))
		if reverse {
			order = -order
		}
		return cmp.Or(order, a.index-b.index)
	})
	for i, k := range keys {
		rows[i] = k.row
	}
}

// sortKey puts what is missing first.
func sortKey(value any) (number float64, text string) {
	switch v := reflect.ValueOf(value); {
	case v.CanInt():
		return float64(v.Int()), ""
	case v.CanUint():
		return float64(v.Uint()), ""
	case v.CanFloat():
		return v.Float(), ""
	case v.Kind() == reflect.String:
		return 0, v.String()
	case v.Kind() == reflect.Bool && v.Bool():
		return 1, ""
	}
	return math.Inf(-1), ""
}
