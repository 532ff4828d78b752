package graph

import "github.com/berth-placement/berth/internal/instance"

func (c *Compiled) Source() *instance.Instance { return c.in }
func (c *Compiled) CostUnit() float64          { return c.costUnit }
