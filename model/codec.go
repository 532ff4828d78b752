package model

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// suffixes are those of Kubernetes quantities. Fractions divide, so that 100m
// is the same float as 0.1.
var suffixes = map[string]struct{ times, over float64 }{
	"n": {1, 1e9}, "u": {1, 1e6}, "m": {1, 1e3},
	"k": {1e3, 1}, "M": {1e6, 1}, "G": {1e9, 1}, "T": {1e12, 1}, "P": {1e15, 1}, "E": {1e18, 1},
	"Ki": {1 << 10, 1}, "Mi": {1 << 20, 1}, "Gi": {1 << 30, 1},
	"Ti": {1 << 40, 1}, "Pi": {1 << 50, 1}, "Ei": {1 << 60, 1},
}

// ParseQuantity reads a finite decimal number with an optional Kubernetes
// suffix, such as 2.5, 500m or 8Gi.
func ParseQuantity(text string) (Quantity, error) {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' }) {
		if whole, err := strconv.Atoi(text); err == nil { // as most numbers in a large file are
			return Quantity(whole), nil
		}
	}
	value, suffix, ok := splitUnit(text)
	if !ok {
		return 0, notANumber(text, "a number such as 2.5, 500m or 8Gi")
	}
	if suffix != "" {
		scale, ok := suffixes[suffix]
		if !ok {
			return 0, fmt.Errorf("%.40q has an unknown suffix; use n, u, m, k, M, G, T, P, E or Ki, Mi, Gi, Ti, Pi, Ei", text)
		}
		value = value * scale.times / scale.over
	}
	if math.IsInf(value, 0) {
		return 0, fmt.Errorf("%.40q is not a finite number", text)
	}
	return Quantity(value), nil
}

// ParseMillis reads a duration such as 0.2ms or 1m30s. A bare number means
// milliseconds.
func ParseMillis(text string) (Millis, error) {
	if value, unit, ok := splitUnit(text); ok && (unit == "" || unit == "ms") && !math.IsInf(value, 0) {
		return Millis(value), nil
	}
	duration, err := time.ParseDuration(strings.Replace(strings.TrimSpace(text), " ", "", 1))
	if err != nil {
		return 0, notANumber(text, "a duration such as 200us, 50ms or 1.5s")
	}
	return Millis(float64(duration) / float64(time.Millisecond)), nil
}

// splitUnit splits a decimal number, which may overflow to infinity, from the
// letters after it.
func splitUnit(text string) (value float64, unit string, ok bool) {
	text = strings.TrimSpace(text)
	end := len(text)
	for end > 0 && 'a' <= text[end-1]|0x20 && text[end-1]|0x20 <= 'z' {
		end--
	}
	number := strings.TrimSpace(text[:end])
	value, err := strconv.ParseFloat(number, 64)
	ok = err == nil || math.IsInf(value, 0)
	for _, c := range []byte(number) {
		ok = ok && c|0x20 != 'x' && c|0x20 != 'n' // hexadecimal, NaN, Inf
	}
	return value, text[end:], ok
}

func notANumber(text, want string) error {
	switch strings.ToLower(strings.TrimLeft(text, "+-.")) {
	case "nan", "inf", "infinity":
		return fmt.Errorf("%s is not a finite number", text)
	}
	return fmt.Errorf("%.40q is not %s", text, want)
}

// unmarshalScalar parses a JSON number or string. As in encoding/json, null
// leaves the target as it is.
func unmarshalScalar[T any](data []byte, target *T, parse func(string) (T, error)) (err error) {
	text := string(data)
	if text == "null" {
		return nil
	}
	if strings.HasPrefix(text, `"`) {
		if err := json.Unmarshal(data, &text); err != nil {
			return err
		}
	}
	*target, err = parse(text)
	return err
}

// UnmarshalJSON reads a number, or a string as ParseQuantity does.
func (q *Quantity) UnmarshalJSON(data []byte) error { return unmarshalScalar(data, q, ParseQuantity) }

// UnmarshalJSON reads a number, or a string as ParseMillis does.
func (m *Millis) UnmarshalJSON(data []byte) error { return unmarshalScalar(data, m, ParseMillis) }

// MarshalJSON writes a number, or a map from node name to number.
func (f Figure) MarshalJSON() ([]byte, error) {
	if f.ByNode != nil {
		return json.Marshal(f.ByNode)
	}
	return json.Marshal(f.Value)
}

// UnmarshalJSON reads a quantity, or a map from node name to quantity.
func (f *Figure) UnmarshalJSON(data []byte) error {
	*f = Figure{}
	if len(data) > 0 && data[0] == '{' {
		return json.Unmarshal(data, &f.ByNode)
	}
	return f.Value.UnmarshalJSON(data)
}

// MarshalJSON writes one value as a string, and any other number as a list.
func (v Values) MarshalJSON() ([]byte, error) {
	if len(v) == 1 {
		return json.Marshal(v[0])
	}
	return json.Marshal(append([]string{}, v...))
}

// UnmarshalJSON reads a string or a list of strings.
func (v *Values) UnmarshalJSON(data []byte) error {
	if len(data) > 0 && data[0] == '"' {
		*v = Values{""}
		return json.Unmarshal(data, &(*v)[0])
	}
	return json.Unmarshal(data, (*[]string)(v))
}

// MarshalJSON writes a node's name, or null for Dropped.
func (l Location) MarshalJSON() ([]byte, error) {
	if l == Dropped {
		return []byte("null"), nil
	}
	return json.Marshal(string(l))
}
