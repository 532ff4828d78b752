package generate

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/berth-placement/berth/internal/instance"
)

func TestCommunitiesAreValidAndRepeat(t *testing.T) {
	for _, tenants := range []int{1, 14, 15, 120} {
		problem, err := Communities(tenants, 3)
		if err != nil || len(problem.Queries) != tenants {
			t.Fatalf("%d tenants: %v", tenants, err)
		}
		if again, _ := Communities(tenants, 3); !reflect.DeepEqual(problem, again) {
			t.Errorf("%d tenants: one seed gave two problems", tenants)
		}
		if _, err := instance.Compile(problem); err != nil {
			t.Errorf("%d tenants: %v", tenants, err)
		}
	}
}

func TestCommunitiesStrayOnlyToNeighbouringClasses(t *testing.T) {
	const tenants, classes = 2000, 200
	problem, _ := Communities(tenants, 1)
	operators, strays := 0, 0
	for tenant, query := range problem.Queries {
		for _, operator := range query.Operators {
			own, class, kind := tenant%classes, 0, 0
			if _, err := fmt.Sscanf(operator.Share, "k%d-%d", &class, &kind); err != nil {
				t.Fatal(err)
			}
			if operators++; class != own {
				strays++
				if (max(class, own)-1)/2 != min(class, own) {
					t.Errorf("a tenant of class %d uses %s", own, operator.Share)
				}
			}
		}
	}
	// The paper's table has half a server and about 1.57 variables a tenant.
	if len(problem.Nodes) != tenants/2 || operators < 3000 || operators > 3500 || strays < 100 || strays > 250 {
		t.Errorf("%d servers, %d operators, %d from other classes", len(problem.Nodes), operators, strays)
	}
}
