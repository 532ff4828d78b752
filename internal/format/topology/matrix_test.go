package topology

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/internal/testenv/property"
	"github.com/berth-placement/berth/model"
)

func files(contents ...string) (files []text.File) {
	for i, content := range contents {
		files = append(files, text.File{Name: fmt.Sprint("t", i), Data: []byte(content)})
	}
	return files
}

// describe writes links as "a=b 2ms $1", with > for one direction.
func describe(network *model.Network) string {
	var links []string
	for _, l := range network.Links {
		line := l.From + ">" + l.To
		if l.Between != nil {
			line = strings.Join(l.Between, "=")
		}
		if l.Latency != nil {
			line += fmt.Sprint(" ", *l.Latency, "ms")
		}
		if l.Cost != nil {
			line += fmt.Sprint(" $", *l.Cost)
		}
		if l.Bandwidth != nil {
			line += fmt.Sprint(" ", *l.Bandwidth, "M")
		}
		links = append(links, line)
	}
	return strings.Join(links, ", ")
}

// expect checks the links, or that the error is an InputError; and that the
// warnings or the error say something.
func expect(t *testing.T, im *Import, err error, links, says string) {
	t.Helper()
	got, said := "", fmt.Sprint(err)
	if err == nil {
		got, said = describe(im.Network), strings.Join(im.Warnings, "\n")
	} else if _, ok := errors.AsType[*model.InputError](err); !ok {
		t.Errorf("%v is not an InputError", err)
	}
	if got != links || !strings.Contains(said, says) {
		t.Errorf("got %q, saying %q; want %q, saying %q", got, said, links, says)
	}
}

func TestMatrix(t *testing.T) {
	oneWay, roundTrip := MatrixOptions{OneWay: true}, MatrixOptions{RoundTrip: true}
	const tiers = "src,dst,tier,min_rtt,avg_rtt\na,b,fast,1,4\na,b,slow,1,8\n"
	for _, c := range []struct {
		name, tables string // parted by +++
		options      MatrixOptions
		links, says  string
	}{
		{"a blank is no link", ",a,b,c\na,,1,\nb,2,,3\nc,,3,\n", oneWay, "a>b 1ms, b>a 2ms, b=c 3ms", "2 of 6 directions are missing"},
		{"Markdown", "Pings, in ms:\n\n| Source | a | b |\n|---|--:|:-:|\n| **a** |  | 12 |\n| **b** | 14 |  |\n", oneWay, "a>b 12ms, b>a 14ms", ""},
		{"long Markdown", "src | dst | rtt\n--- | --- | ---\na | b | 1,5\n", MatrixOptions{}, "a=b 0.75ms", ""},
		{"a column of remarks", ",a,b,Seen by\na,,1,new fibre\nb,2,,\n", oneWay, "a>b 1ms, b>a 2ms", ""},
		{"remarks with figures", ",a,Notes,b\na,,2024,1\nb,2,3 hops,\n", oneWay, "a>b 1ms, b>a 2ms", ""},
		{"text among figures", ",a,b,c\na,,1,slow\nb,2,,4\n", oneWay, "", `"slow" is not a number`},
		{"a round trip is halved and mirrored", ",a,b\na,,\nb,5,\n", roundTrip, "a=b 2.5ms", "opposite direction: a -> b"},
		{"one way is not mirrored", ",a,b\na,,n/a\nb,5,\n", oneWay, "b>a 5ms", "a -> b"},
		{"columns go by name", "x,B,a\na,1,\nb,,2\n", oneWay, "a>b 1ms, b>a 2ms", ""},
		{"numbered sites", "Pings\n,5,7\n5,,3\n7,3,\n", oneWay, "5=7 3ms", ""},
		{"no corner", "a,b\na,0,1\nb,2,0\n", oneWay, "a>b 1ms, b>a 2ms", ""},
		{"the diagonal is reported", ",a,b\na,0.5,1\nb,1,\n", oneWay, "a=b 1ms", "within_site"},
		{"a written zero is reported", ",a,b\na,,0\nb,1,\n", oneWay, "a>b 0ms, b>a 1ms", "written as 0"},
		{"a spreadsheet's export", "Pings\r\n;;\r\n;;a;b;Average\r\n;a;;1.234,5;9\r\n;b;2 s;;9\r\n;Total;7;7\r\n", oneWay, "a>b 1234.5ms, b>a 2000ms", ""},
		{"unit in the heading", "From\tTo\tLatency (us)\na\tb\t1500\n", oneWay, "a>b 1.5ms", ""},
		{"named columns", "x,y,z,w\na,b,1,2\n", MatrixOptions{OneWay: true, From: []string{"y"}, To: []string{"x"}, Value: []string{"w"}}, "b>a 2ms", ""},
		{"both kinds in one table", "src,dst,rtt,price\na,b,4,$0.5\n", MatrixOptions{}, "a>b 2ms $0.5", "no price"},
		{"a missing price is not 0", "src,dst,rtt\na,b,2\na,c,2\n+++src,dst,cost\na,b,3\nb,a,3\n", MatrixOptions{}, "a=b 1ms $3", "2 directions have a latency but no price"},
		{"cost fills in", "src,dst,rtt\nx:a,x:b,2\n+++src,dst,cost\na,b,3\n", MatrixOptions{Cost: new(model.Quantity(7)), StripPrefixes: []string{"x:"}}, "a>b 1ms $3, b>a 1ms $7", ""},
		{"where", tiers, MatrixOptions{Where: []string{"tier=slow"}}, "a=b 4ms", ""},
		{"repeats", tiers, MatrixOptions{Repeats: "mean"}, "a=b 3ms", ""},

		{"repeats that differ", tiers, MatrixOptions{}, "", "t0:3: the latency of a -> b is 8 here, but 4 at t0:2; keep one kind of row with --where 'tier=fast'"},
		{"unknown column", tiers, MatrixOptions{Where: []string{"teir=slow"}}, "", `no long table has a column "teir"`},
		{"unknown kind", ",a,b\na,,1\n", MatrixOptions{}, "", "--round-trip or --one-way"},
		{"thousands or decimals", "src;dst;ms\na;b;1.234\n", oneWay, "", "t0:2: a -> b: \"1.234\" may have a decimal mark or thousands"},
		{"mixed marks", "src;dst;ms\na;b;1.5\nb;a;1,5\n", oneWay, "", "t0:3"},
		{"negative", "src,dst,ms\na,b,-1\n", oneWay, "", "t0:2"},
		{"unquoted comma", "src,dst,ms\na,b,1,5\n", oneWay, "", "t0:2: this row has 4 cells"},
		{"no header", "a,b,1\nb,a,2\na,c,3\n", oneWay, "", "no header"},
		{"no header over numbered sites", "1,2,5\n2,1,5\n1,3,4\n", oneWay, "", "no header"},
		{"no sites down the side", "a,b,c\n0,5,7\n5,0,3\n7,3,0\n", oneWay, "", "first row and first column"},
		{"no sites down the side, and a blank diagonal", "a,b,c\n,5,7\n5,,3\n7,3,\n", oneWay, "", "first row and first column"},
		{"figures alone", "0,5,7\n5,0,3\n7,3,0\n", oneWay, "", "first row and first column"},
		{"open quote", "src,dst,ms\n\"a,b,1\nb,a,2\n", oneWay, "", "t0:2"},
		{"names that never meet", "src,dst,rtt\nx:a,x:b,2\n+++src,dst,cost\na,b,3\n", MatrixOptions{}, "", "--strip-prefix"},
	} {
		t.Run(c.name, func(t *testing.T) {
			im, err := Matrix(files(strings.Split(c.tables, "+++")...), nil, c.options)
			expect(t, im, err, c.links, c.says)
		})
	}
}

func TestSquareAndLongLayoutsAgree(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		sites := rapid.Permutation([]string{"a", "b c", "1", "d"}).Draw(t, "sites")
		separator := rapid.SampledFrom([]string{",", ";", "\t"}).Draw(t, "separator")
		square, long := []string{"x" + separator + strings.Join(sites, separator)}, []string{"src,dst,cost"}
		for i, from := range sites {
			cells := []string{from}
			for j, to := range sites {
				cell := ""
				if i != j && (j == i+1 || rapid.Bool().Draw(t, "known")) {
					cell = fmt.Sprint(float64(rapid.IntRange(0, 9999).Draw(t, "value")) / 100)
					long = append(long, from+","+to+","+cell)
				}
				cells = append(cells, cell)
			}
			square = append(square, strings.Join(cells, separator))
		}
		a, errA := Matrix(nil, files(strings.Join(square, "\n")), MatrixOptions{})
		b, errB := Matrix(files(strings.Join(long, "\n")), nil, MatrixOptions{})
		if errA != nil || errB != nil {
			t.Fatal(errA, errB)
		}
		if describe(a.Network) != describe(b.Network) || !slices.Equal(a.Warnings, b.Warnings) {
			t.Fatalf("square gives %s, long %s", describe(a.Network), describe(b.Network))
		}
	})
}

// checkImport fails unless the network is valid, or the error blames the input.
func checkImport(t *testing.T, im *Import, err error) {
	t.Helper()
	if err != nil {
		if _, ok := errors.AsType[*model.InputError](err); !ok {
			t.Fatalf("%v is not an InputError", err)
		}
	} else if err := (&model.Problem{Nodes: []model.Node{{Name: "n"}}, Network: im.Network}).Validate(); err != nil && !strings.Contains(err.Error(), "past the limit") {
		t.Fatal(err)
	}
}

func FuzzMatrix(f *testing.F) {
	f.Add(",a,b\na,,1\nb,2,\n")
	f.Add("title\nsrc;dst;rtt;cost\na;b;1,5 ms;$2\n")
	f.Fuzz(func(t *testing.T, content string) {
		im, err := Matrix(files(content), nil, MatrixOptions{RoundTrip: true})
		checkImport(t, im, err)
	})
}
