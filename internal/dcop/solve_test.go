package dcop

import "testing"

func TestExactVariantsMatchBruteForce(t *testing.T) {
	for seed := range 600 {
		p := randomProblem(seeded(seed), seed%9)
		r, err := Solve(t.Context(), p, Options{Order: OrderOptions{Runs: 1e4}})
		if err != nil || r.Cost != bruteForce(p) {
			t.Fatal(seed, err, r)
		}
	}
}
