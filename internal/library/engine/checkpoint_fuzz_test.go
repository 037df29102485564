package engine

import (
	"bytes"
	"slices"
	"testing"
)

// A finished step that was missed would run again.
func FuzzACheckpointIsFoundAfterAnyListThatIsRead(f *testing.F) {
	list := checkpoint{stepLost, []byte("b"), nil}.after(checkpoint{savedInput, []byte("route"), []byte("input")}.after(nil))
	for _, steps := range [][]byte{nil, list, list[:len(list)-1], {4, 0, 0}, {0, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1}} {
		f.Add(steps, "charge", []byte("result"))
	}
	f.Fuzz(func(t *testing.T, steps []byte, step string, data []byte) {
		var before, after Record
		if before.Decode(name.ID, (&Record{State: Running, Evidence: Evidence{Steps: steps}}).Encode()) != nil {
			return
		}
		grown := Record{State: Running, Evidence: Evidence{Steps: checkpoint{stepResult, []byte(step), data}.after(before.Steps)}}
		if err := after.Decode(name.ID, grown.Encode()); err != nil {
			t.Fatal(err)
		}
		if got, want := after.FinishedSteps(), append(before.FinishedSteps(), step); !slices.Equal(got, want) {
			t.Fatalf("the steps are %q; want %q", got, want)
		}
		all := slices.Collect(after.checkpoints())
		if got := all[len(all)-1].data; !bytes.Equal(got, data) {
			t.Fatalf("the result is %q; want %q", got, data)
		}
		grown.Steps = grown.Steps[:len(grown.Steps)-1]
		if after.Decode(name.ID, grown.Encode()) == nil {
			t.Fatal("a list that was cut short was read")
		}
	})
}
