package engine

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

func columnsOf(k *kind.Kind) []kind.Column {
	if len(k.Table.Columns) == 0 {
		return []kind.Column{kind.NameColumn(), kind.AgeColumn()}
	}
	return k.Table.Columns
}

// Table returns the object as a table of one row.
func (o Object) Table(include metav1.IncludeObjectPolicy) (*metav1.Table, error) {
	list := List{kind: o.kind, Items: []Object{o}, Meta: metav1.ListMeta{ResourceVersion: o.ResourceVersion()}}
	return list.Table(include)
}

// Table returns the list with kubectl's columns. Each row carries as much of its object as include asks.
func (l *List) Table(include metav1.IncludeObjectPolicy) (*metav1.Table, error) {
	columns := columnsOf(l.kind)
	table := &metav1.Table{ListMeta: l.Meta, Rows: make([]metav1.TableRow, len(l.Items))}
	for _, column := range columns {
		table.ColumnDefinitions = append(table.ColumnDefinitions, column.TableColumnDefinition)
	}
	for i, item := range l.Items {
		object, err := item.readOnly()
		if err != nil {
			return nil, err
		}
		row := &table.Rows[i]
		isBookmark := item.Name() == "" && item.ResourceVersion() != "" // it lacks the defaults that columns count on
		for _, column := range columns {
			if isBookmark {
				row.Cells = append(row.Cells, "")
			} else {
				row.Cells = append(row.Cells, column.Cell(object))
			}
		}
		if l.kind.Table.Conditions != nil && !isBookmark {
			row.Conditions = l.kind.Table.Conditions(object)
		}
		switch include {
		case metav1.IncludeNone:
		case metav1.IncludeObject:
			row.Object.Raw = item.AppendJSON(nil)
		default:
			row.Object.Raw = item.Metadata().AppendJSON(nil)
		}
	}
	return table, nil
}
