// Berth places the operators of stream-processing queries on a network of nodes.
package main

import (
	"os"

	"github.com/berth-placement/berth/internal/cli"
)

func main() { os.Exit(cli.Main()) }
