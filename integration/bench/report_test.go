package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAPageGetsItsFiguresAndKeepsItsText(t *testing.T) {
	var r report
	r.row("get & list", "µs", 8).values = samples{reference: {700, 900, 600}, onDisk: {100, 90, 120}}
	page := filepath.Join(t.TempDir(), "page.md")
	if err := os.WriteFile(page, []byte("above\n<!-- figures begin -->\nstale\n<!-- figures end -->\nbelow\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := rewritePage(page, r.markdown([]subject{reference, onDisk}, false), r.chart()); err != nil {
		t.Fatal(err)
	}

	data, _ := os.ReadFile(page)
	if text := string(data); !strings.HasPrefix(text, "above\n") || !strings.HasSuffix(text, "-->\nbelow\n") || strings.Contains(text, "stale") ||
		!strings.Contains(text, "| get & list | 700 µs | 100 µs | **7.0x** | 5.0–10.0x | 8x, missed |") {
		t.Errorf("the page is now:\n%s", text)
	}
	var chart struct {
		Texts []string `xml:"text"`
	}
	data, _ = os.ReadFile(filepath.Join(filepath.Dir(page), "page.svg"))
	if err := xml.Unmarshal(data, &chart); err != nil || !strings.HasSuffix(strings.Join(chart.Texts, "|"), "|100x|1000x|get & list|7.0x") {
		t.Errorf("the chart says %q: %v", chart.Texts, err)
	}
}
