package main

import (
	"image/color"
	"math"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
)

// chart is one measure of every contestant against the number of nodes.
type chart struct {
	file, title string
	measure     func(means) float64
	// ticks, if set, make the scale logarithmic.
	ticks []float64
}

var charts = []chart{
	{"plots/figure1-cost.png", "Cost, in thousands", func(m means) float64 { return m.cost / 1000 }, nil},
	{"plots/figure1-excess.png", "Cost over the best lower bound, in % (less is drawn as 0.1)", func(m means) float64 { return max(100*m.overBound, 0.1) },
		[]float64{0.1, 0.3, 1, 3, 10, 30, 100, 300}},
	{"plots/figure1-time.png", "CPU time, in seconds", meanCPU, []float64{0.001, 0.01, 0.1, 1, 10}},
}

// hues are by the first words of a contestant's name. Within a hue, marks and dashes differ.
var hues = []struct {
	prefix string
	color  color.RGBA
}{
	{"rounding", vermilion},
	{"anneal", blue},
	{"GSL blind", purple},
	{"GSL", green},
	{"random", grey},
	{"", black},
}

func (c chart) draw(done results) error {
	p := plot.New()
	p.X.Label.Text, p.Title.Text = "Nodes, with five operators for each", c.title
	p.Add(plotter.NewGrid())
	drawn := map[color.RGBA]int{}
	for _, contestant := range contestants {
		hue := hueOf(contestant.name)
		style := drawn[hue]
		drawn[hue]++
		var points plotter.XYs
		for _, nodes := range figureSizes {
			if y := c.measure(done.at(contestant.name, nodes)); !math.IsNaN(y) {
				points = append(points, plotter.XY{X: float64(nodes), Y: y})
			}
		}
		if err := addLine(p, contestant.name, points, hue, style); err != nil {
			return err
		}
	}
	var sizes []float64
	for _, nodes := range figureSizes {
		sizes = append(sizes, float64(nodes))
	}
	// The space to the right of the last size holds the legend.
	p.X.Tick.Marker, p.X.Max = ticksAt(sizes), 128
	if c.ticks != nil {
		p.Y.Scale, p.Y.Tick.Marker = plot.LogScale{}, ticksAt(c.ticks)
		p.Y.Min, p.Y.Max = min(p.Y.Min, c.ticks[0]), max(p.Y.Max, c.ticks[len(c.ticks)-1])
	} else {
		p.Y.Min = 0
	}
	return save(p, 9*vg.Inch, 5*vg.Inch, c.file)
}

func hueOf(name string) color.RGBA {
	for _, h := range hues {
		if strings.HasPrefix(name, h.prefix) {
			return h.color
		}
	}
	return color.RGBA{}
}
