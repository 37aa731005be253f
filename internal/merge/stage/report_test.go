package stage

import (
	"reflect"
	"slices"
	"testing"
)

// A count that Add forgets would be zero in every result.
func TestAddCoversEveryField(t *testing.T) {
	one := Report{Costs: []Cost{{}}, ByCondition: []int64{1, 3}}
	for _, field := range reflect.ValueOf(&one).Elem().Fields() {
		if field.CanInt() {
			field.SetInt(1)
		}
	}
	var sum Report
	sum.Add(one)
	sum.Add(one)
	if !slices.Equal(sum.ByCondition, []int64{2, 6}) {
		t.Errorf("ByCondition adds up to %v", sum.ByCondition)
	}
	for about, field := range reflect.ValueOf(sum).Fields() {
		if field.CanInt() && field.Int() != 2 || !field.CanInt() && field.Len() != 2 {
			t.Errorf("%s adds up to %v", about.Name, field)
		}
	}
}
