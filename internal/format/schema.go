package format

import _ "embed" // for Schema

//go:generate go test -run TestSchemaIsCurrent -update

// Schema is the JSON Schema of a problem file.
//
//go:embed problem.schema.json
var Schema string
