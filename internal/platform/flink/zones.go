package flink

import (
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
)

// zoning gives the zone of each TaskManager, by id.
type zoning map[string]string

// names returns the zones, in order.
func (z zoning) names() []string { return slices.Compact(slices.Sorted(maps.Values(z))) }

// known reports whether every TaskManager's zone was given, so that none stands for itself.
func (z zoning) known() bool {
	for id, zone := range z {
		if id == zone {
			return false
		}
	}
	return true
}

// assignZones takes a TaskManager's zone from the first PATTERN=ZONE of rules
// that matches its id or host, or else from the zone resource that it declares.
// One with neither is a zone of its own.
func assignZones(managers []taskManager, rules []string) (zones zoning, warnings []string, err error) {
	zones = zoning{}
	for _, rule := range rules {
		pattern, zone, ok := cutLast(rule, "=")
		if _, err := path.Match(pattern, ""); !ok || err != nil {
			return nil, nil, inputf("--zone takes PATTERN=ZONE, such as '10.0.1.*=a', not %q", rule)
		}
		used := false
		for _, m := range managers {
			if m.matches(pattern) {
				if used = true; zones[m.ID] == "" {
					zones[m.ID] = zone
				}
			}
		}
		if !used {
			warnings = append(warnings, fmt.Sprintf("--zone %q matches no TaskManager's id or host", rule))
		}
	}
	var unknown []string
	for _, m := range managers {
		switch declared := m.Total.zones(); {
		case zones[m.ID] != "":
		case len(declared) > 1:
			return nil, nil, inputf("TaskManager %q declares the zones %s; choose one with --zone", m.ID, listed(declared))
		case len(declared) == 1:
			zones[m.ID] = declared[0]
		default:
			zones[m.ID], unknown = m.ID, append(unknown, m.ID)
		}
	}
	if len(unknown) > 0 {
		warnings = append(warnings, "no zone is known for "+listed(unknown)+", so each counts as a zone of its own; name zones with --zone PATTERN=ZONE")
	}
	return zones, warnings, nil
}

// cutLast splits text at the last separator, into two parts that are not empty.
func cutLast(text, separator string) (before, after string, ok bool) {
	i := strings.LastIndex(text, separator)
	if i <= 0 || i+len(separator) == len(text) {
		return "", "", false
	}
	return text[:i], text[i+len(separator):], true
}

// listed quotes the first few names.
func listed(names []string) string {
	const most = 8
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, strconv.Quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}

func (m taskManager) matches(pattern string) bool {
	byID, _ := path.Match(pattern, m.ID)
	address, err := url.Parse(m.Path)
	if byID || err != nil {
		return byID
	}
	byHost, _ := path.Match(pattern, address.Hostname())
	return byHost
}

// zones returns those that external resources stand for.
func (r resources) zones() (zones []string) {
	for _, resource := range slices.Sorted(maps.Keys(r.External)) {
		if zone, ok := zoneOfResource(resource); ok && r.External[resource] > 0 {
			zones = append(zones, zone)
		}
	}
	return zones
}
