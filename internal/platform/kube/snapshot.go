// Package kube places pods on Kubernetes. From a [Snapshot] of a cluster, [Import] makes
// a problem, [NewAudit] finds what other zones would save, and [Export] writes a plan as
// patches. A [Controller] puts plans into effect through a scheduling gate.
// docs/kubernetes.md describes them all.
package kube

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/berth-placement/berth/internal/format/text"
)

// Snapshot is the state of a cluster. Nothing in this package changes the
// objects, which may belong to a cache.
type Snapshot struct {
	Nodes        []*corev1.Node
	Pods         []*corev1.Pod
	Volumes      []*corev1.PersistentVolume
	Services     []*corev1.Service
	Deployments  []*appsv1.Deployment
	StatefulSets []*appsv1.StatefulSet
	Flink        []*FlinkDeployment
	// Warnings says what was not read.
	Warnings []string

	// departures are the pods that the controller has lately seen deleted.
	departures []departure
}

// Read merges files as kubectl or the API server writes them, in JSON or YAML.
func Read(files ...text.File) (*Snapshot, error) {
	r := reader{seen: map[string]string{}}
	for _, r.file = range files {
		if err := r.readFile(); err != nil {
			return nil, err
		}
	}
	if len(r.skipped) > 0 {
		slices.Sort(r.skipped)
		r.Warnings = append(r.Warnings, "skipped the objects of kind "+strings.Join(slices.Compact(r.skipped), ", "))
	}
	snapshot := r.Snapshot // a copy, so that the last file can be freed
	return &snapshot, nil
}

type reader struct {
	Snapshot
	file    text.File
	seen    map[string]string // the file of each object
	skipped []string          // kinds
}

// header is what tells one kind of object from another.
type header struct {
	Kind     string `json:"kind"`
	Metadata struct {
		Continue string `json:"continue"`
	} `json:"metadata"`
	Items present `json:"items"`
	Spec  struct {
		Containers present `json:"containers"`
	} `json:"spec"`
}

// present records that a field has a value other than null, without keeping it.
type present bool

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (p *present) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	*p = decoder.PeekKind() != 'n'
	return decoder.SkipValue()
}

// lenient accepts what the API server accepts.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// maxYAMLBytes limits a YAML file, which takes many times its size in memory.
const maxYAMLBytes = 128 << 20

func (r *reader) readFile() error {
	read := r.readYAML
	if start := bytes.TrimSpace(r.file.Data); len(start) > 0 && (start[0] == '{' || start[0] == '[') {
		read = r.readJSON
	}
	documents, err := read()
	if err == nil && documents == 0 {
		return r.file.Errorf(0, "the file is empty")
	}
	return err
}

// newDecoder reads data in place, which it does only from a bytes.Buffer.
func newDecoder(data []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(data), lenient)
}

func (r *reader) readJSON() (documents int, err error) {
	for decoder := newDecoder(r.file.Data); ; documents++ {
		document, err := decoder.ReadValue()
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return 0, r.file.Errorf(r.file.LineAt(int(syntax.ByteOffset)), "%v", syntax.Err)
		}
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return 0, r.file.Errorf(0, "%v", err)
		}
		if offset, err := r.readDocument(document); err != nil {
			return 0, r.file.Errorf(r.file.LineAt(int(decoder.InputOffset())-len(document)+offset), "%v", err)
		}
	}
}

func (r *reader) readYAML() (documents int, err error) {
	if len(r.file.Data) > maxYAMLBytes {
		return 0, r.file.Errorf(0, "the file is larger than the limit of %d MiB for YAML; save it with -o json", maxYAMLBytes>>20)
	}
	parts := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(r.file.Data)))
	for line := 1; ; {
		part, err := parts.Read()
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		var document []byte
		if err == nil {
			document, err = yaml.ToJSON(part)
		}
		if err == nil && string(document) != "null" {
			documents++
			_, err = r.readDocument(document)
		}
		switch {
		case err != nil && line == 1:
			return 0, r.file.Errorf(0, "%v", err)
		case err != nil:
			return 0, r.file.Errorf(line, "in the document that starts here: %v", err)
		}
		line += bytes.Count(part, []byte("\n")) + 1 // and the line of dashes
	}
}

var errNotObject = errors.New("this is not a Kubernetes object; save some with " + saveCommand)

// saveCommand writes all that berth reads of a cluster without Flink.
const saveCommand = "kubectl get nodes,pods,pv,deployments,statefulsets,services -A -o json"

// readDocument reads an object, a list or an array. With an error it returns the
// offset of the item at fault.
func (r *reader) readDocument(document jsontext.Value) (offset int, err error) {
	var list header
	decoder := newDecoder(document)
	if document.Kind() != '[' {
		switch {
		case json.Unmarshal(document, &list, lenient) != nil:
			return 0, errNotObject
		case !bool(list.Items):
			return 0, r.readObject(document, "")
		case list.Metadata.Continue != "":
			return 0, errors.New("this is one page of a longer list; save the whole list with kubectl get")
		}
		seekItems(decoder)
	}
	if open, _ := decoder.ReadToken(); open.Kind() != '[' {
		return 0, errNotObject
	}
	for i := 1; decoder.PeekKind() != ']'; i++ {
		item, err := decoder.ReadValue()
		if err == nil {
			// The API server names the kind of a list's items only in that of the list.
			err = r.readObject(item, strings.TrimSuffix(list.Kind, "List"))
		}
		if err != nil {
			return int(decoder.InputOffset()) - len(item), fmt.Errorf("item %d: %w", i, err)
		}
	}
	return 0, nil
}

// seekItems advances to the value of the field items, in an object that is known to
// be well formed and to have one.
func seekItems(decoder *jsontext.Decoder) {
	_, _ = decoder.ReadToken()
	for {
		if name, err := decoder.ReadToken(); err != nil || name.String() == "items" {
			return
		}
		_ = decoder.SkipValue()
	}
}

func (r *reader) readObject(data jsontext.Value, listed string) error {
	var h header
	if json.Unmarshal(data, &h, lenient) != nil {
		return errNotObject
	}
	kind := cmp.Or(h.Kind, listed)
	if kind == "" {
		kind = h.evidentKind(data)
	}
	switch kind {
	case "Node":
		return keep(r, &r.Nodes, kind, data)
	case "Pod":
		return keep(r, &r.Pods, kind, data)
	case "PersistentVolume":
		return keep(r, &r.Volumes, kind, data)
	case "Service":
		return keep(r, &r.Services, kind, data)
	case kindDeployment:
		return keep(r, &r.Deployments, kind, data)
	case kindStatefulSet:
		return keep(r, &r.StatefulSets, kind, data)
	case kindFlink:
		return keep(r, &r.Flink, kind, data)
	case "":
		return errNotObject
	case kindReplicaSet: // its pods name its Deployment
	default:
		r.skipped = append(r.skipped, kind)
	}
	return nil
}

// evidentKind tells nodes and pods by their fields: dumps made with client-go
// name no kind at all.
func (h *header) evidentKind(data jsontext.Value) string {
	var node struct {
		Status struct {
			Allocatable present `json:"allocatable"`
			NodeInfo    present `json:"nodeInfo"`
		} `json:"status"`
	}
	switch {
	case bool(h.Spec.Containers):
		return "Pod"
	case json.Unmarshal(data, &node, lenient) == nil && bool(node.Status.Allocatable || node.Status.NodeInfo):
		return "Node"
	}
	return ""
}

// keep decodes an object and adds it to a list.
func keep[T any, P interface {
	*T
	metav1.Object
}](r *reader, objects *[]*T, kind string, data jsontext.Value) error {
	object := P(new(T))
	if err := json.Unmarshal(data, object, lenient); err != nil {
		if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
			err = fmt.Errorf("%s: %w", semantic.JSONPointer, cmp.Or(semantic.Err, errors.New("the value is of the wrong type")))
		}
		return fmt.Errorf("%s %q: %w", kind, object.GetName(), err)
	}
	if object.GetName() == "" {
		return fmt.Errorf("this %s has no name", kind)
	}
	object.SetNamespace(cmp.Or(object.GetNamespace(), corev1.NamespaceDefault))
	key := kind + "/" + object.GetNamespace() + "/" + object.GetName()
	if first, taken := r.seen[key]; taken {
		return fmt.Errorf("duplicate %s %q (first in %s)", kind, object.GetName(), first)
	}
	r.seen[key] = r.file.Name
	trim(object)
	*objects = append(*objects, object)
	return nil
}

// trim drops the bulky fields that placement does not read: most of a pod's size.
func trim(object metav1.Object) {
	object.SetManagedFields(nil)
	delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	switch object := object.(type) {
	case *corev1.Node:
		object.Status.Images = nil
	case *corev1.Pod:
		for _, containers := range [][]corev1.Container{object.Spec.InitContainers, object.Spec.Containers} {
			for i, c := range containers {
				containers[i] = corev1.Container{Name: c.Name, Ports: c.Ports, Resources: c.Resources, RestartPolicy: c.RestartPolicy}
			}
		}
		object.Spec.Volumes = append([]corev1.Volume(nil), slices.DeleteFunc(object.Spec.Volumes, func(volume corev1.Volume) bool {
			return volume.PersistentVolumeClaim == nil && volume.Ephemeral == nil && volume.HostPath == nil && volume.EmptyDir == nil
		})...)
	}
}
