package workloads

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	filled = Recheck << (iota + 1)
	missing
)

func TestClassifyVisitsOnlyTheSlotsThatMayHaveChanged(t *testing.T) {
	var table SlotTable[int]
	table.init()
	insert := func(slot int, name string) {
		table.insert(slot, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	wanted, waiting := []int{0, 1, 2}, -1
	flagsOf := func(slot int) Flags {
		hasPods := len(table.Pods(slot)) > 0
		return filled.If(hasPods) | missing.If(!hasPods && slices.Contains(wanted, slot)) | Recheck.If(slot == waiting)
	}
	for _, step := range []struct {
		name            string
		change          func()
		visits          int
		filled, missing []int
	}{
		{"the first sync", func() { insert(0, "a") }, 3, []int{0}, []int{1, 2}},
		{"no change", func() {}, 0, []int{0}, []int{1, 2}},
		{"a new pod", func() { insert(2, "b") }, 1, []int{0, 2}, []int{1}},
		{"a second pod in a slot", func() { insert(2, "c") }, 1, []int{0, 2}, []int{1}},
		{"one of the two goes", func() { table.remove("b") }, 1, []int{0, 2}, []int{1}},
		{"an unknown pod goes", func() { table.remove("z") }, 0, []int{0, 2}, []int{1}},
		{"a new basis", func() { wanted = []int{0} }, 3, []int{0, 2}, nil},
		{"an unwanted pod goes", func() { table.remove("c") }, 1, []int{0}, nil},
		{"a slot begins to wait", func() {
			waiting = 0
			table.changedSlots.add(0)
		}, 1, []int{0}, nil},
		{"it is visited unasked", func() { waiting = -1 }, 1, []int{0}, nil},
		{"until the wait is over", func() {}, 0, []int{0}, nil},
	} {
		step.change()
		visits := table.Classify(len(wanted), slices.Values(wanted), flagsOf)
		gotFilled, gotMissing := slices.Collect(table.Ascending(filled)), slices.Collect(table.Ascending(missing))
		if visits != step.visits || !slices.Equal(gotFilled, step.filled) || !slices.Equal(gotMissing, step.missing) {
			t.Fatalf("%s: %d visits, filled %v, missing %v; want %d, %v, %v",
				step.name, visits, gotFilled, gotMissing, step.visits, step.filled, step.missing)
		}
	}
}

func TestLowestAndHighestSlots(t *testing.T) {
	var table SlotTable[int]
	table.init()
	table.Classify("basis", slices.Values([]int{5, 1, 3}), func(int) Flags { return missing })
	for _, test := range []struct {
		flag            Flags
		n               int32
		lowest, highest []int
	}{
		{missing, 2, []int{1, 3}, []int{5, 3}},
		{missing, 9, []int{1, 3, 5}, []int{5, 3, 1}},
		{missing, 0, nil, nil},
		{missing, -1, nil, nil},
		{filled, 2, nil, nil},
	} {
		lowest, highest := table.Lowest(test.flag, test.n), table.Highest(test.flag, test.n)
		if !slices.Equal(lowest, test.lowest) || !slices.Equal(highest, test.highest) {
			t.Errorf("%+v: got %v and %v", test, lowest, highest)
		}
	}
}
