package stats

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

// unknown fills the cell of a figure that was not measured.
const unknown = "-"

// table is a row of headings, then the rest.
type table [][]string

func (t *table) add(cells ...string) {
	for i, cell := range cells {
		cells[i] = cmp.Or(sysutil.Printable(cell), unknown)
	}
	*t = append(*t, cells)
}

func printTables(out io.Writer, tables ...table) error {
	aligned := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	gap := ""
	for _, rows := range tables {
		if len(rows) == 1 {
			continue
		}
		fmt.Fprint(aligned, gap)
		for _, row := range rows {
			fmt.Fprintln(aligned, strings.Join(row, "\t"))
		}
		gap = "\n"
	}
	return aligned.Flush()
}

func count[N int64 | uint64](number *N) string {
	if number == nil {
		return unknown
	}
	return fmt.Sprint(*number)
}

func size(bytes *uint64) string {
	if bytes == nil {
		return unknown
	}
	if *bytes < 1024 {
		return count(bytes) + " B"
	}
	amount, prefixes := float64(*bytes)/1024, "KMGTPE"
	for amount >= 1023.95 { // more would be rounded up to 1024.0
		amount, prefixes = amount/1024, prefixes[1:]
	}
	return fmt.Sprintf("%.1f %ciB", amount, prefixes[0])
}

func share(part, whole *uint64) string {
	if part == nil || apiutil.Deref(whole) == 0 {
		return unknown
	}
	return fmt.Sprintf("%.1f%%", float64(*part)/float64(*whole)*100)
}

// millicores rounds up, as kubectl top does.
func millicores(nanoCores *uint64) string {
	if nanoCores == nil {
		return unknown
	}
	return fmt.Sprintf("%dm", *nanoCores/1e6+min(*nanoCores%1e6, 1))
}

func moment(at time.Time) string {
	if at.IsZero() {
		return unknown
	}
	return at.UTC().Format(time.RFC3339)
}
