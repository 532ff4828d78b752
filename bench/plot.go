package main

import (
	"image/color"
	"math"
	"path/filepath"
	"strconv"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
)

// Okabe and Ito's palette, for all kinds of colour vision.
var (
	black     = color.RGBA{0, 0, 0, 255}
	vermilion = color.RGBA{213, 94, 0, 255}
	blue      = color.RGBA{0, 114, 178, 255}
	green     = color.RGBA{0, 158, 115, 255}
	purple    = color.RGBA{204, 121, 167, 255}
	orange    = color.RGBA{230, 159, 0, 255}
	grey      = color.RGBA{150, 150, 150, 255}
)

// curve is one contestant's cost against time.
type curve struct {
	name   string
	points plotter.XYs
}

// add appends a point, unless the cost is not finite, as for a run without a plan.
func (c *curve) add(took time.Duration, cost float64) {
	if !math.IsNaN(cost) && !math.IsInf(cost, 0) {
		c.points = append(c.points, plotter.XY{X: took.Seconds(), Y: cost})
	}
}

// costPlot is a picture of curves. Time is on a logarithmic scale.
type costPlot struct {
	file, measure string
	// logarithmic is whether the cost is too; it must then be positive.
	logarithmic bool
	curves      []curve
}

// plot adds a picture to a section, and draws it if the run is recorded.
func (b *bench) plot(s *section, c costPlot) error {
	s.textf("![%s, against time](%s)", c.measure, c.file)
	if !b.record {
		return nil
	}
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text = "Wall time, in seconds", c.measure
	p.Add(plotter.NewGrid())
	palette := []color.RGBA{black, vermilion, blue, green, purple, orange, grey}
	for i, curve := range c.curves {
		if err := addLine(p, curve.name, curve.points, palette[i%len(palette)], i); err != nil {
			return err
		}
	}
	// The space to the right of the last point holds the legend.
	p.X.Min, p.X.Max = p.X.Min/1.2, 1.2*p.X.Max*math.Pow(p.X.Max/p.X.Min, 0.2)
	p.X.Scale, p.X.Tick.Marker = plot.LogScale{}, logTicks(p.X.Min, p.X.Max)
	if c.logarithmic {
		p.Y.Min, p.Y.Max = p.Y.Min/1.5, 1.5*p.Y.Max
		p.Y.Scale, p.Y.Tick.Marker = plot.LogScale{}, logTicks(p.Y.Min, p.Y.Max)
	}
	return save(p, 7*vg.Inch, 3*vg.Inch, c.file)
}

// addLine draws marked points, if there are any, with the dashes and marks of a style.
func addLine(p *plot.Plot, name string, points plotter.XYs, hue color.RGBA, style int) error {
	if len(points) == 0 {
		return nil
	}
	line, marks, err := plotter.NewLinePoints(points)
	if err != nil {
		return err
	}
	line.Color, line.Dashes, line.Width = hue, plotutil.Dashes(style), vg.Points(1.2)
	marks.Color, marks.Shape, marks.Radius = hue, plotutil.Shape(style), vg.Points(3)
	p.Add(line, marks)
	p.Legend.Add(name, line, marks)
	return nil
}

// save writes a plot to a path that is relative to the document.
func save(p *plot.Plot, width, height vg.Length, file string) error {
	p.Legend.Top, p.Legend.ThumbnailWidth = true, vg.Points(30)
	return p.Save(width, height, filepath.Join(filepath.Dir(docPath), file))
}

// logTicks marks 1 and 3 times each power of ten from low to high.
func logTicks(low, high float64) plot.ConstantTicks {
	var values []float64
	for power := int(math.Floor(math.Log10(low))); math.Pow10(power) <= high; power++ {
		values = append(values, math.Pow10(power), 3*math.Pow10(power))
	}
	return ticksAt(values)
}

func ticksAt(values []float64) (ticks plot.ConstantTicks) {
	for _, v := range values {
		ticks = append(ticks, plot.Tick{Value: v, Label: strconv.FormatFloat(v, 'f', -1, 32)})
	}
	return ticks
}
