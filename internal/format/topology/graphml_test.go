package topology

import (
	"fmt"
	"testing"

	"github.com/berth-placement/berth/model"
)

func graph(direction, body string) string {
	return `<graphml><key id="x" for="node" attr.name="Longitude"/><key id="y" for="node" attr.name="Latitude"><default>0</default></key>
<key id="l" for="node" attr.name="label"/><key id="s" for="edge" attr.name="LinkSpeedRaw"/>
<graph edgedefault="` + direction + `">` + body + `</graph></graphml>`
}

// onEquator returns a node. A degree there is 111.195 km, or 0.556 ms.
func onEquator(id, label, longitude string) string {
	return fmt.Sprintf(`<node id=%q><data key="l">%s</data><data key="x">%s</data></node>`, id, label, longitude)
}

func edge(from, to, data string) string {
	return fmt.Sprintf(`<edge source=%q target=%q>%s</edge>`, from, to, data)
}

func TestGraphML(t *testing.T) {
	plain := GraphOptions{Cost: 1, Stretch: 1}
	ends := onEquator("0", "a", "0") + onEquator("1", "b", "10")
	junction := ends + `<node id="j"/>` + edge("0", "j", "") + edge("j", "1", "")
	const twoDelays = `<data key="MinDelay">1</data><data key="MaxDelay">2s</data>`
	const gigabit = `<data key="s">1e9</data>`
	for _, c := range []struct {
		name, file  string
		options     GraphOptions
		links, says string
	}{
		{"great circle", graph("undirected", ends+edge("0", "1", "")+edge("0", "0", "")), plain, "a=b 5.56ms $1", ""},
		{"over the date line", graph("undirected", onEquator("0", "a", "179")+onEquator("1", "b", "-179")+edge("0", "1", "")), GraphOptions{Stretch: 2}, "a=b 2.224ms $0", ""},
		{"directed", graph("directed", ends+edge("1", "0", `<data key="latency">7</data>`)), plain, "b>a 7ms $1", ""},
		{"a delay beats coordinates", graph("undirected", ends+edge("0", "1", `<data key="LinkDelay">12</data>`)), plain, "a=b 12ms $1", ""},
		{"a delay's unit", graph("undirected", ends+edge("0", "1", `<data key="rtt_us">500</data>`)), plain, "a=b 0.25ms $1", ""},
		{"two delays", graph("undirected", ends+edge("0", "1", twoDelays)), plain, "", "MaxDelay, MinDelay; choose the latency with --delay"},
		{"a chosen delay", graph("undirected", ends+edge("0", "1", twoDelays)), GraphOptions{Stretch: 1, Delay: "maxdelay"}, "a=b 2000ms $0", ""},
		{"no delay", graph("undirected", ends+edge("0", "1", twoDelays)), GraphOptions{Stretch: 1, Delay: "none"}, "a=b 5.56ms $0", ""},
		{"an unknown delay", graph("undirected", ends+edge("0", "1", twoDelays)), GraphOptions{Stretch: 1, Delay: "lag"}, "", `no edge has the attribute "lag"`},
		{"parallel edges", graph("undirected", ends+edge("0", "1", gigabit)+edge("1", "0", gigabit)), GraphOptions{Stretch: 1, Bandwidth: true}, "a=b 5.56ms $0 2000M", ""},
		{"equal labels", graph("undirected", onEquator("0", "a", "0")+onEquator("1", "a", "10")+edge("0", "1", "")), plain, "a (0)=a (1) 5.56ms $1", ""},
		{"a junction is bridged", graph("undirected", junction), plain, "a=b 5.56ms $1", "1 of 3 nodes have no coordinates"},
		{"or kept", graph("undirected", junction), GraphOptions{Stretch: 1, Latency: new(model.Millis(9))}, "a=j 9ms $0, b=j 9ms $0", ""},
		{"disconnected", graph("undirected", ends+onEquator("2", "c", "1")+edge("0", "1", "")), plain, "a=b 5.56ms $1", "2 parts"},
		{"no coordinates", graph("undirected", `<node id="0"/>`), plain, "", "--latency"},
		{"bad coordinate", graph("undirected", onEquator("0", "a", "1,5")), plain, "", "t0:3: longitude must be a number"},
		{"unknown end", graph("undirected", ends+edge("0", "9", "")), plain, "", "t0:3"},
		{"cut short", "<graphml>\n<graph>", plain, "", "t0:2: this is not well-formed"},
		{"not a map", "src,dst", plain, "", "no GraphML <node>"},
	} {
		t.Run(c.name, func(t *testing.T) {
			im, err := GraphML(files(c.file)[0], c.options)
			expect(t, im, err, c.links, c.says)
		})
	}
}

func FuzzGraphML(f *testing.F) {
	f.Add(graph("undirected", onEquator("0", "a", "0")+onEquator("1", "a", "10")+`<node id="j"/>`+edge("0", "j", "")+edge("j", "1", "")))
	f.Fuzz(func(t *testing.T, content string) {
		im, err := GraphML(files(content)[0], GraphOptions{Cost: 1, Stretch: 1})
		checkImport(t, im, err)
	})
}
