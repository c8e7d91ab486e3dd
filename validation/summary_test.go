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
		if short, ok := outline.Of(summary); ok && outlinePasses(validator, short) {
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
