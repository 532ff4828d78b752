package topology

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/berth-placement/berth/internal/format/text"
)

// element is a key, a node or an edge of GraphML.
type element struct {
	ID string `xml:"id,attr"`

	For     string `xml:"for,attr"`
	Name    string `xml:"attr.name,attr"`
	Default string `xml:"default"`

	Source   string `xml:"source,attr"`
	Target   string `xml:"target,attr"`
	Directed string `xml:"directed,attr"`

	Data []struct {
		Key   string `xml:"key,attr"`
		Value string `xml:",chardata"`
	} `xml:"data"`
	Nested *struct{} `xml:"graph"`

	kind string
	line int
}

// graphDocument is a GraphML file with one flat graph.
type graphDocument struct {
	file         text.File
	nodes, edges []element
	directed     bool
	graphs       int
	// names maps a key's id to its attribute; defaults maps
	// "node" or "edge", and an attribute in lower case, to its default.
	names    map[string]string
	defaults map[[2]string]string
}

func readGraphML(file text.File) (*graphDocument, error) {
	d := &graphDocument{file: file, names: map[string]string{}, defaults: map[[2]string]string{}}
	decoder := xml.NewDecoder(bytes.NewReader(file.Data))
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		if utf8.Valid(file.Data) { // text.Open has converted it
			return input, nil
		}
		encoding, err := htmlindex.Get(label)
		if err != nil {
			return nil, err
		}
		return encoding.NewDecoder().Reader(input), nil
	}
	for {
		token, err := decoder.Token()
		line, _ := decoder.InputPos()
		if start, ok := token.(xml.StartElement); ok {
			err = d.read(decoder, start, line)
		}
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			return nil, file.Errorf(syntax.Line, "this is not well-formed XML: %s", syntax.Msg)
		}
		switch {
		case errors.Is(err, io.EOF) && len(d.nodes) == 0:
			return nil, file.Errorf(0, "the file has no GraphML <node>")
		case errors.Is(err, io.EOF):
			return d, nil
		case err != nil:
			return nil, file.Errorf(line, "%v", err)
		}
	}
}

func (d *graphDocument) read(decoder *xml.Decoder, start xml.StartElement, line int) error {
	e := element{kind: start.Name.Local, line: line}
	switch e.kind {
	case "graphml":
		return nil
	case "graph":
		d.graphs++
		if d.graphs > 1 {
			return errors.New("a second graph starts here; give each a file")
		}
		for _, attribute := range start.Attr {
			d.directed = d.directed || attribute.Name.Local == "edgedefault" && attribute.Value == "directed"
		}
		return nil
	case "hyperedge":
		return errors.New("a <hyperedge> cannot be read; make it a node with an edge to each end")
	}
	if err := decoder.DecodeElement(&e, &start); err != nil {
		return err
	}
	switch {
	case e.Nested != nil:
		return errors.New("a graph inside another element cannot be read")
	case e.kind == "node":
		d.nodes = append(d.nodes, e)
	case e.kind == "edge":
		d.edges = append(d.edges, e)
	case e.kind == "key":
		d.names[e.ID] = cmp.Or(e.Name, e.ID)
		for _, kind := range []string{"node", "edge"} {
			if e.For == kind || e.For == "all" || e.For == "" {
				d.defaults[[2]string{kind, fold(d.names[e.ID])}] = strings.TrimSpace(e.Default)
			}
		}
	}
	return nil
}

// edgeAttributes returns the names of the attributes that some edge has, in order.
func (d *graphDocument) edgeAttributes() []string {
	used := map[string]bool{}
	for _, name := range d.names {
		if d.defaults[[2]string{"edge", fold(name)}] != "" {
			used[name] = true
		}
	}
	for _, edge := range d.edges {
		for _, data := range edge.Data {
			used[cmp.Or(d.names[data.Key], data.Key)] = true
		}
	}
	return slices.Sorted(maps.Keys(used))
}

// attribute returns the first of the named attributes that an element has.
func (d *graphDocument) attribute(e element, names ...string) string {
	for _, name := range names {
		value := d.defaults[[2]string{e.kind, name}]
		for _, data := range e.Data {
			if strings.EqualFold(cmp.Or(d.names[data.Key], data.Key), name) {
				value = strings.TrimSpace(data.Value)
			}
		}
		if value != "" {
			return value
		}
	}
	return ""
}
