package instance

import (
	"testing"

	"github.com/berth-placement/berth/model"
)

// laterTerm stands for a term that is added after package lower was written.
type laterTerm struct{ Term }

func (laterTerm) Feature() Features  { return noFeature }
func (laterTerm) Operators() []int32 { return []int32{0} }

func TestWeightsAreNotSplitBesideAnUnknownTerm(t *testing.T) {
	in, err := Compile(&model.Problem{
		Nodes:   []model.Node{{Name: "a"}},
		Queries: []model.Query{{Name: "q", Operators: []model.Operator{{Name: "x", Parallelism: 2, Weights: []model.Quantity{1, 2}}}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []int{2, 1} {
		lowered, err := in.Lower()
		if err != nil {
			t.Fatal(err)
		}
		if got := len(lowered.Operators); got != want {
			t.Errorf("with %d terms: got %d operators, want %d", len(in.Terms), got, want)
		}
		in.addTerm(laterTerm{})
	}
}
