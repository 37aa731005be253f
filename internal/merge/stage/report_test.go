package stage

import (
	"reflect"
	"testing"
)

// A count that Add forgets would be zero in every result.
func TestAddCoversEveryField(t *testing.T) {
	one := Report{Costs: []Cost{{}}}
	for _, field := range reflect.ValueOf(&one).Elem().Fields() {
		if field.CanInt() {
			field.SetInt(1)
		}
	}
	var sum Report
	sum.Add(one)
	sum.Add(one)
	for about, field := range reflect.ValueOf(sum).Fields() {
		if field.CanInt() && field.Int() != 2 || !field.CanInt() && field.Len() != 2 {
			t.Errorf("%s adds up to %v", about.Name, field)
		}
	}
}
