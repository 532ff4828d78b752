package formats

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/ianaindex"

	"github.com/berth-placement/berth/internal/format/text"
)

// document is the parts of XCSP 2.1, and of its FRODO and XDisCSP dialects,
// that bear on the optimum.
type document struct {
	XMLName      xml.Name  `xml:"instance"`
	Format       string    `xml:"format,attr"`
	Presentation element   `xml:"presentation"`
	Domains      []element `xml:"domains>domain"`
	Variables    []element `xml:"variables>variable"`
	Relations    []element `xml:"relations>relation"`
	Constraints  struct {
		Initial string    `xml:"initialCost,attr"`
		Maximal string    `xml:"maximalCost,attr"`
		List    []element `xml:",any"`
	} `xml:"constraints"`
}

// element has the attributes of any element, and the line where its text starts.
type element struct {
	attributes
	line int
}

type attributes struct {
	Name      string `xml:"name,attr"`
	Type      string `xml:"type,attr"`
	Maximize  string `xml:"maximize,attr"`
	Domain    string `xml:"domain,attr"`
	Semantics string `xml:"semantics,attr"`
	Default   string `xml:"defaultCost,attr"`
	Scope     string `xml:"scope,attr"`
	Reference string `xml:"reference,attr"`
	Text      string `xml:",chardata"`
	Listed    string `xml:"parameters"`
	// Inner is the last other element within this one.
	Inner *struct{ XMLName xml.Name } `xml:",any"`
}

// UnmarshalXML implements xml.Unmarshaler.
func (e *element) UnmarshalXML(d *xml.Decoder, start xml.StartElement) error {
	e.line, _ = d.InputPos()
	return d.DecodeElement(&e.attributes, &start)
}

func parseDocument(file text.File) (*document, error) {
	decoder := xml.NewDecoder(bytes.NewReader(file.Data))
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToUpper(label), "UTF-16") { // which file has undone
			return input, nil
		}
		encoding, _ := ianaindex.IANA.Encoding(label)
		if encoding == nil {
			return nil, errors.New("unknown encoding")
		}
		return encoding.NewDecoder().Reader(input), nil
	}
	var doc document
	if err := decoder.Decode(&doc); err != nil {
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			return nil, file.Errorf(syntax.Line, "bad XML: %s", syntax.Msg)
		}
		line, _ := decoder.InputPos()
		return nil, file.Errorf(line, "not an XCSP instance: %v", err)
	}
	if doc.Format == "XCSP3" {
		return nil, file.Errorf(0, "XCSP3 is not supported; berth reads XCSP 2.1")
	}
	if strings.HasPrefix(strings.ToUpper(doc.Presentation.Type), "QCSP") {
		return nil, file.Errorf(doc.Presentation.line, "quantified problems (QCSP) are not supported")
	}
	for _, e := range slices.Concat(doc.Domains, doc.Relations) {
		if e.Inner != nil {
			return nil, file.Errorf(e.line, "%.40q holds the element <%.40s>; berth reads values and tuples as plain text, as in 1 2|3 4", e.Name, e.Inner.XMLName.Local)
		}
	}
	return &doc, nil
}
