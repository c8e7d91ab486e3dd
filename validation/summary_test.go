package validation

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/schemas"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/outline"
)

func TestAnOutlinePassesOnlyIfItsSummaryDoes(t *testing.T) {
	validator, err := schemas.SummaryValidator()
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	odd := strings.Fields(`null true 0 7 -1 -0 0.5 -0.5 5.0 1e3 1e999 999999999999999999 9223372036854775808
		18446744073709551616 "" "x" "7" "2026-01-02T03:04:05Z" "2026-13-02T03:04:05Z" {} [] [null] [{}] {"a":1} {"a":"b"}`)
	either := func(usual string) string {
		if random.IntN(20) == 0 {
			return odd[random.IntN(len(odd))]
		}
		return usual
	}
	const when = `"2026-01-02T03:04:05Z"`
	container := func() string {
		return either(fmt.Sprintf(`{"name":%s,"cpu":{"time":%s,"usageNanoCores":%s,"psi":{"some":{"avg10":%s}}},"userDefinedMetrics":[{"value":%s,"labels":%s}]}`,
			either(`"c"`), either(when), either("1"), either("0.25"), either("2"), either(`{"k":"v"}`)))
	}
	var outlined, invalid int
	for range 3000 {
		summary := []byte(fmt.Sprintf(`{"node":{"rlimit":{"maxpid":%s}},"pods":[{"containers":%s},{"containers":[%s,%s]}]}`,
			either("9"), either("["+container()+"]"), container(), container()))
		whole, err := decodeSummary(summary)
		if err != nil {
			t.Fatal(err)
		}
		fault := validator.Validate(whole)
		if short, ok := outline.Of(summary); ok && validator.Validate(short) == nil {
			outlined++
			if fault != nil {
				t.Fatalf("the outline of %s hides %v", summary, fault)
			}
		}
		if fault != nil {
			invalid++
		}
	}
	if outlined < 500 || invalid < 500 {
		t.Errorf("%d outlines passed and %d Summaries were invalid: too few to tell", outlined, invalid)
	}
}

func TestTheSummarySchemaAsksOnlyWhatAnOutlineCanAnswer(t *testing.T) {
	text, err := os.ReadFile("../schemas/summary.json")
	if err != nil {
		t.Fatal(err)
	}
	var root map[string]any
	if err := json.Unmarshal(text, &root); err != nil {
		t.Fatal(err)
	}
	delete(root, "required")
	var visit func(schema any)
	visit = func(schema any) {
		for keyword, value := range schema.(map[string]any) {
			switch keyword {
			case "properties", "definitions":
				for _, member := range value.(map[string]any) {
					visit(member)
				}
			case "allOf":
				for _, part := range value.([]any) {
					visit(part)
				}
			case "items", "additionalProperties":
				visit(value)
			default:
				if !slices.Contains([]string{"$schema", "$comment", "$ref", "title", "description", "type", "format"}, keyword) {
					t.Errorf("an outline cannot be checked for %q", keyword)
				}
			}
		}
	}
	visit(root)
}

const summaryPod = `{"podRef":{"name":"a","namespace":"b","uid":"c"},"startTime":"2026-01-02T03:04:05Z","containers":[{"name":"c",
"cpu":{"time":"2026-01-02T03:04:05Z","usageNanoCores":1234567,"usageCoreNanoSeconds":123456789012,"psi":{"some":{"avg10":0.25}}},
"memory":{"time":"2026-01-02T03:04:05Z","usageBytes":12345678,"workingSetBytes":12345678,"rssBytes":1234567,"pageFaults":12},
"rootfs":{"time":"2026-01-02T03:04:05Z","availableBytes":12345678901,"capacityBytes":12345678901,"usedBytes":1,"inodes":123}}]}`

func summaryOf(pods int) []byte {
	return []byte(`{"node":{"nodeName":"n"},"pods":[` + strings.Repeat(summaryPod+",", pods-1) + summaryPod + "]}")
}

func FuzzOutline(f *testing.F) {
	f.Add(summaryOf(2))
	f.Add([]byte(`{"node":null}`))
	f.Add([]byte(`{"node":{},"pods":[{"cpu":{"usageNanoCores":1}},{"cpu":{"usageNanoCores":0.5}},null]}`))
	f.Add([]byte(`{"node":{},"pods":[{"startTime":"2026-01-02T03:04:05Z"},{"startTime":"2026-01-02T3:04:05,1Z"}]}`))
	validator, err := schemas.SummaryValidator()
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, summary []byte) {
		if short, ok := outline.Of(summary); !ok || validator.Validate(short) != nil {
			return
		}
		whole, err := decodeSummary(summary)
		if err == nil {
			err = validator.Validate(whole)
		}
		if err != nil {
			t.Fatalf("the outline hides %v", err)
		}
	})
}

// BenchmarkFastPath validates the Summary of a full node.
func BenchmarkFastPath(b *testing.B) {
	summary := summaryOf(110)
	b.Run("ours", func(b *testing.B) {
		for b.Loop() {
			if errs, err := ValidateSummary(summary, "n"); len(errs) > 0 || err != nil {
				b.Fatal(errs, err)
			}
		}
	})
	b.Run("library", func(b *testing.B) {
		validator, _ := schemas.SummaryValidator()
		for b.Loop() {
			if whole, err := decodeSummary(summary); err != nil || validator.Validate(whole) != nil {
				b.Fatal("not valid")
			}
		}
	})
}
