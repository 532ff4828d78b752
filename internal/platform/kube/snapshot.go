// Package kube places pods on Kubernetes. [Import] turns a [Snapshot] of a
// cluster into a problem, and a [Controller] puts plans into effect through a
// scheduling gate. docs/kubernetes.md describes both.
package kube

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/berth-placement/berth/internal/format/text"
)

// Snapshot is the state of a cluster. Nothing in this package changes the
// objects, which may belong to a cache.
type Snapshot struct {
	Nodes   []*corev1.Node
	Pods    []*corev1.Pod
	Volumes []*corev1.PersistentVolume
	// Skipped has the kind of every other object that files held.
	Skipped []string
}

// Read merges files as kubectl or the API server writes them, in JSON or YAML.
func Read(files ...text.File) (*Snapshot, error) {
	r := reader{seen: map[string]string{}}
	for _, r.file = range files {
		if err := r.readFile(); err != nil {
			return nil, err
		}
	}
	return &r.Snapshot, nil
}

type reader struct {
	Snapshot
	file text.File
	seen map[string]string // the file of each object
}

// header is what tells one kind of object from another.
type header struct {
	Kind     string
	Metadata struct{ Name, Namespace, Continue string }
	Items    []json.RawMessage
	Spec     struct{ Containers json.RawMessage }
	Status   json.RawMessage
}

func (r *reader) readFile() error {
	const sniff = 4096 // bytes in which to look for JSON's opening brace
	decoder, empty := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(r.file.Data), sniff), true
	for {
		var document json.RawMessage
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && empty:
			return r.file.Errorf(0, "the file is empty")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			if syntax, ok := errors.AsType[yaml.JSONSyntaxError](err); ok {
				return r.file.Errorf(r.file.LineAt(int(syntax.Offset)), "%v", syntax.Err)
			}
			return r.file.Errorf(0, "%v", err)
		case len(document) == 0 || string(document) == "null":
			continue
		}
		if err := r.readDocument(document); err != nil {
			return r.file.Errorf(0, "%v", err)
		}
		empty = false
	}
}

// itemKinds gives the kind of a list's items, which the API server leaves out.
var itemKinds = map[string]string{"NodeList": "Node", "PodList": "Pod", "PersistentVolumeList": "PersistentVolume"}

var errNotObject = errors.New("this is not a Kubernetes object; save one with kubectl get nodes,pods -A -o json")

func (r *reader) readDocument(document json.RawMessage) error {
	var list header
	if json.Unmarshal(document, &list.Items) != nil && json.Unmarshal(document, &list) != nil {
		return errNotObject
	}
	if list.Items == nil {
		return r.readObject(document, "")
	}
	if list.Metadata.Continue != "" {
		return errors.New("this is one page of a longer list; save the whole list with kubectl get")
	}
	for i, item := range list.Items {
		if err := r.readObject(item, itemKinds[list.Kind]); err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return nil
}

func (r *reader) readObject(data json.RawMessage, listed string) error {
	var h header
	if json.Unmarshal(data, &h) != nil {
		return errNotObject
	}
	var err error
	kind := cmp.Or(h.Kind, listed, h.evidentKind())
	switch kind {
	case "Node":
		r.Nodes, err = appendDecoded(r.Nodes, data)
	case "Pod":
		if r.Pods, err = appendDecoded(r.Pods, data); err == nil {
			h.Metadata.Namespace = cmp.Or(h.Metadata.Namespace, corev1.NamespaceDefault)
			r.Pods[len(r.Pods)-1].Namespace = h.Metadata.Namespace
		}
	case "PersistentVolume":
		r.Volumes, err = appendDecoded(r.Volumes, data)
	case "":
		return errNotObject
	default:
		r.Skipped = append(r.Skipped, kind)
		return nil
	}
	key := kind + "/" + h.Metadata.Namespace + "/" + h.Metadata.Name
	switch first, taken := r.seen[key]; {
	case err != nil:
		return fmt.Errorf("%s %q: %w", kind, h.Metadata.Name, err)
	case h.Metadata.Name == "":
		return fmt.Errorf("this %s has no name", kind)
	case taken:
		return fmt.Errorf("duplicate %s %q (first in %s)", kind, h.Metadata.Name, first)
	}
	r.seen[key] = r.file.Name
	return nil
}

// evidentKind tells nodes and pods by their fields: dumps made with client-go
// name no kind at all.
func (h *header) evidentKind() string {
	var status struct{ Allocatable, NodeInfo json.RawMessage }
	switch {
	case h.Spec.Containers != nil:
		return "Pod"
	case json.Unmarshal(h.Status, &status) == nil && (status.Allocatable != nil || status.NodeInfo != nil):
		return "Node"
	}
	return ""
}

func appendDecoded[T any](objects []*T, data []byte) ([]*T, error) {
	object := new(T)
	return append(objects, object), json.Unmarshal(data, object)
}
