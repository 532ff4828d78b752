// Package examples holds the example problems, for the service's home page. Which
// problems they are may change between releases.
package examples

import "embed"

// Files has a problem in each file at its top, and in each folder.
//
//go:embed multi-zone.yaml sizing.yaml tenants/*.yaml
var Files embed.FS
