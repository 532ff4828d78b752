package main

import (
	"image/color"
	"math"
	"path/filepath"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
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
	{"figure1-cost.png", "Cost, in thousands", func(m means) float64 { return m.cost / 1000 }, nil},
	{"figure1-excess.png", "Cost over the best lower bound, in % (less is drawn as 0.1)", func(m means) float64 { return max(100*m.overBound, 0.1) },
		[]float64{0.1, 0.3, 1, 3, 10, 30, 100, 300}},
	{"figure1-time.png", "CPU time, in seconds", meanCPU, []float64{0.001, 0.01, 0.1, 1, 10}},
}

// hues are by the first words of a contestant's name, from Okabe and Ito's
// palette for all kinds of colour vision. Within a hue, marks and dashes differ.
var hues = []struct {
	prefix string
	color  color.RGBA
}{
	{"rounding", color.RGBA{213, 94, 0, 255}},
	{"anneal", color.RGBA{0, 114, 178, 255}},
	{"GSL blind", color.RGBA{204, 121, 167, 255}},
	{"GSL", color.RGBA{0, 158, 115, 255}},
	{"random", color.RGBA{150, 150, 150, 255}},
	{"", color.RGBA{0, 0, 0, 255}},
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
		if len(points) == 0 {
			continue
		}
		line, marks, err := plotter.NewLinePoints(points)
		if err != nil {
			return err
		}
		line.Color, line.Dashes, line.Width = hue, plotutil.Dashes(style), vg.Points(1.2)
		marks.Color, marks.Shape = hue, plotutil.Shape(style)
		p.Add(line, marks)
		p.Legend.Add(contestant.name, line, marks)
	}
	var sizes []float64
	for _, nodes := range figureSizes {
		sizes = append(sizes, float64(nodes))
	}
	// The space to the right of the last size holds the legend.
	p.X.Tick.Marker, p.X.Max, p.Legend.Top, p.Legend.ThumbnailWidth = ticksAt(sizes), 128, true, vg.Points(30)
	if c.ticks != nil {
		p.Y.Scale, p.Y.Tick.Marker = plot.LogScale{}, ticksAt(c.ticks)
		p.Y.Min, p.Y.Max = min(p.Y.Min, c.ticks[0]), max(p.Y.Max, c.ticks[len(c.ticks)-1])
	} else {
		p.Y.Min = 0
	}
	return p.Save(9*vg.Inch, 5*vg.Inch, filepath.Join(filepath.Dir(docPath), c.file))
}

func hueOf(name string) color.RGBA {
	for _, h := range hues {
		if strings.HasPrefix(name, h.prefix) {
			return h.color
		}
	}
	return color.RGBA{}
}

func ticksAt(values []float64) (ticks plot.ConstantTicks) {
	for _, v := range values {
		ticks = append(ticks, plot.Tick{Value: v, Label: strconv.FormatFloat(v, 'f', -1, 64)})
	}
	return ticks
}
