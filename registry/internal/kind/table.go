package kind

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
)

// Table is how kubectl shows a kind.
type Table struct {
	Columns []Column
	// Conditions may mark a row, as for a completed Pod.
	Conditions func(Object) []metav1.TableRowCondition
}

// TableOf returns the usual table: the name, a kind's own columns and the age.
func TableOf(columns ...Column) Table {
	return Table{Columns: slices.Concat([]Column{NameColumn()}, columns, []Column{AgeColumn()})}
}

// Column is a heading and the way to fill its cells. Cell must not change the object.
type Column struct {
	metav1.TableColumnDefinition
	Cell func(Object) any
}

// Cells makes a column whose type follows from that of its cells.
func Cells[P Object, C string | int64 | bool](name, description string, cell func(P) C) Column {
	column := Column{Cell: func(object Object) any { return cell(object.(P)) }}
	column.Name, column.Description = name, description
	switch any(*new(C)).(type) {
	case int64:
		column.Type = "integer"
	case bool:
		column.Type = "boolean"
	default:
		column.Type = "string"
	}
	return column
}

// Wide returns the column as one that only "-o wide" shows.
func (c Column) Wide() Column {
	c.Priority = 1
	return c
}

// As returns the column with another declared type, for where Kubernetes' is not that of the cells.
func (c Column) As(declaredType string) Column {
	c.Type = declaredType
	return c
}

// NameColumn is the usual first column.
func NameColumn() Column {
	column := Cells("Name", "The object's name.", Object.GetName)
	column.Format = "name"
	return column
}

// AgeColumn is the time since the object was created.
func AgeColumn() Column {
	return Cells("Age", "Time since creation.", func(o Object) string { return Since(o.GetCreationTimestamp().Time) })
}

// CreationTable is what kinds get for which Kubernetes has no table of their own.
func CreationTable() Table {
	created := Cells("Created At", "When the object was created.", func(o Object) string {
		return o.GetCreationTimestamp().UTC().Format(time.RFC3339)
	})
	return Table{Columns: []Column{NameColumn(), created.As("date")}}
}

// Since shows the time that has passed as kubectl does.
func Since(then time.Time) string {
	if then.IsZero() {
		return "<unknown>"
	}
	return duration.HumanDuration(time.Since(then))
}

// OrNone returns the text, or kubectl's mark for an empty cell.
func OrNone(text string) string {
	if text == "" {
		return "<none>"
	}
	return text
}

// OrUnset returns the text, or kubectl's other mark for an empty cell, beside that of [OrNone].
func OrUnset(text string) string { return cmp.Or(text, "<unset>") }

// Int32Cells makes a column of numbers.
func Int32Cells[P Object](name, description string, cell func(P) int32) Column {
	return Cells(name, description, func(object P) int64 { return int64(cell(object)) })
}

// JoinOrNone shows several values in one cell.
func JoinOrNone(values []string) string { return OrNone(strings.Join(values, ",")) }
