package apiextensions

import (
	"context"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresource/tableconvertor"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

func crdTable() kind.Table {
	brief := kind.CreationTable().Columns
	return kind.Table{Columns: []kind.Column{
		brief[0],
		kind.Cells("Scope", "Whether its objects have namespaces.", func(d *crd) string {
			return string(d.Spec.Scope)
		}),
		kind.Cells("Versions", "The versions that are served.", servedVersions),
		brief[1],
		kind.Cells("Group", "The API group.", func(d *crd) string { return d.Spec.Group }).Wide(),
		kind.Cells("Kind", "The kind of its objects.", func(d *crd) string { return d.Spec.Names.Kind }).Wide(),
		kind.Cells("ShortNames", "What kubectl takes for its plural.", func(d *crd) string {
			return strings.Join(d.Spec.Names.ShortNames, ",")
		}).Wide(),
		kind.Cells("Established", "Whether it is ready for use.", isEstablished).Wide(),
	}}
}

func servedVersions(d *crd) string {
	var names []string
	for _, v := range d.Spec.Versions {
		if v.Served && v.Storage {
			names = append(names, v.Name+"(storage)")
		} else if v.Served {
			names = append(names, v.Name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, ",")
}

func (v *version) table() kind.Table {
	columns := []kind.Column{kind.NameColumn()}
	for _, column := range v.AdditionalPrinterColumns {
		columns = append(columns, printerColumn(column))
	}
	if len(columns) == 1 {
		columns = append(columns, kind.AgeColumn().As("date"))
	}
	return kind.Table{Columns: columns}
}

// printerColumn leaves a cell empty if the path cannot be parsed or finds nothing of the column's type.
func printerColumn(c apiextensionsv1.CustomResourceColumnDefinition) kind.Column {
	if c.Description == "" {
		c.Description = "The value at " + c.JSONPath
	}
	compile := sync.OnceValue(func() func(kind.Object) any {
		convertor, unparsable := tableconvertor.New([]apiextensionsv1.CustomResourceColumnDefinition{c})
		return func(object kind.Object) any {
			table, err := convertor.ConvertToTable(context.Background(), object, nil)
			if unparsable != nil || err != nil {
				return nil
			}
			return table.Rows[0].Cells[1] // after the name
		}
	})
	return kind.Column{
		TableColumnDefinition: metav1.TableColumnDefinition{
			Name: c.Name, Type: c.Type, Format: c.Format, Description: c.Description, Priority: c.Priority,
		},
		Cell: func(object kind.Object) any { return compile()(object) },
	}
}
