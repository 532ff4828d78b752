package flink

import (
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// A name keeps Flink's spelling, but for the characters that the model reserves
// and the mark of a repeat. Those are written as in a URL, so the way back is exact.
var (
	operatorEscaper = strings.NewReplacer("%2", "%252", "%7", "%257", "#", "%23", "~", "%7E")
	queryEscaper    = strings.NewReplacer("%2", "%252", "%7", "%257", "/", "%2F", "~", "%7E")
	unescaper       = strings.NewReplacer("%25", "%", "%23", "#", "%2F", "/", "%7E", "~")
	repeatMark      = regexp.MustCompile(` ~\d+$`)
)

// namer counts the uses of each name.
type namer map[string]int

// unique returns name, with " ~2" after its second use, and so on.
func (n namer) unique(name string) string {
	if strings.TrimSpace(name) == "" {
		name = "unnamed"
	}
	if n[name]++; n[name] > 1 {
		return fmt.Sprintf("%s ~%d", name, n[name])
	}
	return name
}

// flinkName returns what Flink calls an operator or a query of the problem.
func flinkName(name string) string { return unescaper.Replace(repeatMark.ReplaceAllString(name, "")) }

// repeatOf returns the number that unique gave a name; 0 for its first use.
func repeatOf(name string) int {
	repeat, _ := strconv.Atoi(strings.TrimPrefix(repeatMark.FindString(name), " ~"))
	return repeat
}

// members returns the operators in a chain, which Flink names "a -> b" or, where
// it forks, "a -> (b -> c, d)". Chains form anew when groups change, so a plan
// is matched to a job by operator, never by vertex.
func members(chain string) []string {
	var (
		names []string
		start int
		// forks has an entry for each open bracket: whether it opened a fork.
		forks []bool
	)
	cut := func(end, next int) {
		if end > start {
			names = append(names, chain[start:end])
		}
		start = next
	}
	for i := 0; i < len(chain); i++ {
		inFork := len(forks) > 0 && forks[len(forks)-1]
		switch rest := chain[i:]; {
		case strings.HasPrefix(rest, " -> ("):
			forks = append(forks, true)
			cut(i, i+5)
			i += 4
		case strings.HasPrefix(rest, " -> "):
			cut(i, i+4)
			i += 3
		case inFork && strings.HasPrefix(rest, ", "):
			cut(i, i+2)
		case rest[0] == '(' || rest[0] == '[':
			forks = append(forks, false)
		case (rest[0] == ')' || rest[0] == ']') && len(forks) > 0:
			if forks = forks[:len(forks)-1]; inFork {
				cut(i, i+1)
			}
		}
	}
	cut(len(chain), 0)
	return names
}

const zonePrefix = "zone-"

// resourceOf returns the external resource that stands for a zone. It becomes
// part of a setting's key, so any byte but a letter, a digit or a hyphen is
// written as an underscore and two hex digits.
func resourceOf(zone string) string {
	var name strings.Builder
	name.WriteString(zonePrefix)
	for _, b := range []byte(zone) {
		if b == '-' || b >= '0' && b <= '9' || b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z' {
			name.WriteByte(b)
		} else {
			fmt.Fprintf(&name, "_%02x", b)
		}
	}
	return name.String()
}

// zoneOfResource undoes resourceOf. It refuses a name that resourceOf would not
// write, since no exported group would ask for it.
func zoneOfResource(resource string) (string, bool) {
	zone, err := url.PathUnescape(strings.ReplaceAll(strings.TrimPrefix(resource, zonePrefix), "_", "%"))
	return zone, err == nil && zone != "" && resourceOf(zone) == resource
}
