package planner

import (
	"strings"
	"testing"

	"mergeinsert/pkg/plan"
)

func TestTheChoiceBetweenIndexAndScan(t *testing.T) {
	const auto, always = plan.UseIndexAuto, plan.UseIndexAlways
	const lookup = 5e6
	for _, c := range []struct {
		choice indexChoice
		use    bool
		why    string
	}{
		{indexChoice{auto, 3, 3, 80e6, lookup}, true, "cheaper than a scan (about 5ms against 80ms)"},
		{indexChoice{auto, 3, 1, 1e6, lookup}, false, "a scan is cheaper (about 1ms against 5ms)"},
		{indexChoice{auto, 3, 3, 5e6, lookup}, false, "a scan is cheaper"},
		{indexChoice{auto, 0, 0, 0, lookup}, true, ""},
		{indexChoice{always, 3, 1, 1e6, lookup}, true, ""},
		{indexChoice{always, 3, 0, 0, lookup}, false, "it covers none of these files"},
	} {
		if use, why := c.choice.decide(); use != c.use || !strings.HasPrefix(why, c.why) {
			t.Errorf("%+v: %v, %q", c.choice, use, why)
		}
	}
}
