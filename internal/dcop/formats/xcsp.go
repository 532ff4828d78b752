package formats

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/internal/suggest"
)

// xcspDecimals is the precision of a file that has a cost with a fraction.
const xcspDecimals = 6

type xcspReader struct {
	*Instance
	file      text.File
	domains   map[string][]int // ascending
	variables map[string]int
	domainOf  []string
	relations map[string]element
	tables    map[string]*dcop.Table // by the names of a relation and of its domains
	items     int                    // of all allDifferent constraints
}

func readXCSP(file text.File) (*Instance, error) {
	doc, err := parseDocument(file)
	if err != nil {
		return nil, err
	}
	r := &xcspReader{
		Instance: &Instance{Problem: &dcop.Problem{}}, file: file, domains: map[string][]int{},
		variables: map[string]int{}, relations: map[string]element{}, tables: map[string]*dcop.Table{},
	}
	if r.Maximize, err = strconv.ParseBool(cmp.Or(strings.TrimSpace(doc.Presentation.Maximize), "false")); err != nil {
		return nil, file.Errorf(doc.Presentation.line, "maximize must be true or false, not %.40q", doc.Presentation.Maximize)
	}
	if strings.Contains(doc.Constraints.Initial+doc.Constraints.Maximal, ".") ||
		slices.ContainsFunc(doc.Relations, func(e element) bool { return strings.Contains(e.Text+e.Default, ".") }) {
		r.decimals = xcspDecimals
	}
	if len(doc.Variables) == 0 {
		return nil, file.Errorf(0, "the instance has no <variable> within <variables>")
	}
	for _, section := range []func(*document) error{r.readDomains, r.readVariables, r.readRelations, r.readBounds, r.readConstraints} {
		if err := section(doc); err != nil {
			return nil, err
		}
	}
	return r.Instance, nil
}

// declare enters a name, which must be new.
func declare[T any](file text.File, names map[string]T, kind string, e element, value T) error {
	if _, taken := names[e.Name]; taken {
		return file.Errorf(e.line, "duplicate %s %.40q", kind, e.Name)
	}
	names[e.Name] = value
	return nil
}

// find looks up a name that an element uses.
func find[T any](file text.File, names map[string]T, kind string, e element, name string) (T, error) {
	value, ok := names[name]
	if !ok {
		return value, file.Errorf(e.line, "unknown %s %.40q%s", kind, name, suggest.Hint(name, maps.Keys(names)))
	}
	return value, nil
}

func (r *xcspReader) readDomains(doc *document) error {
	room := maxValues
	for _, e := range doc.Domains {
		var values []int
		for word := range strings.FieldsSeq(e.Text) {
			from, to, isRange := strings.Cut(word, "..")
			if !isRange {
				to = from
			}
			low, errLow := strconv.ParseInt(from, 10, 32)
			high, errHigh := strconv.ParseInt(to, 10, 32)
			if errLow != nil || errHigh != nil || low > high {
				return r.file.Errorf(e.line, "domain %.40q: %.40q is neither a whole number nor a range such as 1..9", e.Name, word)
			}
			room -= int(high - low + 1)
			if room < 0 {
				return r.file.Errorf(e.line, "the domains have more than the limit of %d values in all", maxValues)
			}
			for value := low; value <= high; value++ {
				values = append(values, int(value))
			}
		}
		if len(values) == 0 {
			return r.file.Errorf(e.line, "domain %.40q has no values", e.Name)
		}
		slices.Sort(values)
		if err := declare(r.file, r.domains, "domain", e, slices.Compact(values)); err != nil {
			return err
		}
	}
	return nil
}

func (r *xcspReader) readVariables(doc *document) error {
	room := maxValues
	for id, e := range doc.Variables {
		values, err := find(r.file, r.domains, "domain", e, e.Domain)
		if err = cmp.Or(err, declare(r.file, r.variables, "variable", e, id)); err != nil {
			return err
		}
		if e.Type == "random" {
			return r.file.Errorf(e.line, "the random variable %.40q is not supported", e.Name)
		}
		room -= len(values)
		if room < 0 {
			return r.file.Errorf(e.line, "the variables have more than the limit of %d values in all", maxValues)
		}
		r.Problem.AddVariable(len(values))
		r.names = append(r.names, e.Name)
		r.values = append(r.values, values)
		r.domainOf = append(r.domainOf, e.Domain)
	}
	return nil
}

func (r *xcspReader) readRelations(doc *document) error {
	for _, e := range doc.Relations {
		if err := declare(r.file, r.relations, "relation", e, e); err != nil {
			return err
		}
	}
	return nil
}

func (r *xcspReader) readBounds(doc *document) error {
	if doc.Constraints.Initial != "" {
		initial, err := r.cost(doc.Constraints.Initial)
		if err != nil {
			return r.file.Errorf(0, "initialCost: %v", err)
		}
		r.Problem.Add(dcop.Constant(initial))
	}
	if doc.Constraints.Maximal != "" && !r.Maximize {
		top, err := r.cost(doc.Constraints.Maximal)
		if err != nil {
			return r.file.Errorf(0, "maximalCost: %v", err)
		} else if top != dcop.Forbidden {
			r.Problem.Top = &top
		}
	}
	return nil
}

func (r *xcspReader) readConstraints(doc *document) error {
	for _, e := range doc.Constraints.List {
		var scope dcop.Scope
		key, seen := []string{e.Reference}, map[int]bool{}
		for name := range strings.FieldsSeq(e.Scope) {
			id, err := find(r.file, r.variables, "variable", e, name)
			if err != nil {
				return err
			} else if seen[id] {
				return r.file.Errorf(e.line, "variable %.40q is in the scope twice", name)
			}
			scope = append(scope, r.Problem.Variable(id))
			key = append(key, r.domainOf[id])
			seen[id] = true
		}
		if err := r.constrain(e, scope, strings.Join(key, "\x00")); err != nil {
			return err
		}
	}
	return nil
}

func (r *xcspReader) constrain(e element, scope dcop.Scope, key string) error {
	if strings.EqualFold(e.Reference, "global:allDifferent") {
		return r.allDifferent(e, scope)
	}
	relation, ok := r.relations[e.Reference]
	if !ok {
		return r.file.Errorf(e.line, "%.40q is not a relation of this file; berth reads no predicate, function or global constraint but allDifferent", e.Reference)
	}
	if r.tables[key] == nil {
		table, err := r.table(relation, scope)
		if err != nil {
			return err
		}
		r.tables[key] = table
	}
	r.Problem.Add(r.tables[key].Over(scope))
	return nil
}

// allDifferent lets at most one variable take each value.
func (r *xcspReader) allDifferent(e element, scope dcop.Scope) error {
	listed := strings.Fields(strings.NewReplacer("[", " ", "]", " ").Replace(e.Listed))
	slices.Sort(listed)
	if len(listed) > 0 && !slices.Equal(listed, slices.Sorted(strings.FieldsSeq(e.Scope))) {
		return r.file.Errorf(e.line, "the parameters of allDifferent must be the variables of its scope")
	}
	takers := map[int][]dcop.Item{}
	for _, v := range scope {
		r.items += v.Size
		if r.items > maxValues/4 {
			return r.file.Errorf(e.line, "allDifferent covers more than the limit of %d values in all", maxValues/4)
		}
		for index, value := range r.values[v.ID] {
			takers[value] = append(takers[value], dcop.Item{Variable: v, Value: index, Weight: 1})
		}
	}
	for _, value := range slices.Sorted(maps.Keys(takers)) {
		if len(takers[value]) > 1 {
			r.Problem.Add(dcop.NewKnapsack(1, takers[value]))
		}
	}
	return nil
}
