package server_test

import (
	"fmt"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/server"
)

const bagCRD = `{"metadata":{"name":"bags.example.test"},"spec":{"group":"example.test","scope":"Cluster",
"names":{"plural":"bags","kind":"Bag"},"versions":[{"name":"v1","served":true,"storage":true,
"schema":{"openAPIV3Schema":{"type":"object","properties":{
"list":{"type":"array","x-kubernetes-list-type":"map","x-kubernetes-list-map-keys":["k"],
  "items":{"type":"object","required":["k"],"properties":{"k":{"type":"string"}}}},
"set":{"type":"array","x-kubernetes-list-type":"set","items":{"type":"integer"}},
"map":{"type":"object","additionalProperties":{"type":"string"}}}}}}]}}`

// BenchmarkApplyDropsOneItem reports how many times the CPU it takes among 20,000 items as among 2,000.
func BenchmarkApplyDropsOneItem(b *testing.B) {
	const bags, bag = "/apis/example.test/v1/bags", `"apiVersion":"example.test/v1","kind":"Bag",`
	for _, test := range []struct{ name, path, fields, item string }{
		{"custom-list", bags, bag + `"list":[%s]`, `{"k":"k%[1]d"}`},
		{"custom-set", bags, bag + `"set":[%s]`, `%[1]d`},
		{"custom-map", bags, bag + `"map":{%s}`, `"k%[1]d":"v"`},
		{"configmap", configMaps, `"apiVersion":"v1","kind":"ConfigMap","data":{%s}`, `"k%[1]d":"v"`},
		{"env", "/api/v1/namespaces/default/podtemplates", `"apiVersion":"v1","kind":"PodTemplate",` +
			`"template":{"spec":{"containers":[{"name":"c","image":"i","env":[%s]}]}}`, `{"name":"E%[1]d"}`},
	} {
		b.Run(test.name, func(b *testing.B) {
			c := start(b, server.Options{})
			c.do("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", bagCRD).is(201)
			prepare := func(name string, count int) func() {
				path := test.path + "/" + name + "?fieldManager=m"
				body := func(count int) string {
					return fmt.Sprintf(`{"metadata":{"name":%q},`+test.fields+"}", name, numbered(count, test.item))
				}
				c.do("PATCH", path, body(count), sendsApply).is(201)
				fewer := body(count - 1)
				return func() { c.do("PATCH", path+"&dryRun=All", fewer, sendsApply).is(200) }
			}
			short, long := prepare("short", 2_000), prepare("long", 20_000)
			var ofShort, ofLong cost
			for b.Loop() {
				for range 10 {
					ofShort.add(b, short)
				}
				ofLong.add(b, long)
			}
			b.ReportMetric(10*ofLong.seconds/ofShort.seconds, "x-cpu")
			b.ReportMetric(ofLong.seconds/float64(b.N), "cpu-s")
		})
	}
}
