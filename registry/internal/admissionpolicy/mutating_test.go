package admissionpolicy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

func mutations(each ...string) string { return "mutations: [" + strings.Join(each, ",") + "]" }

func jsonPatch(expression string) string {
	return fmt.Sprintf("{patchType: JSONPatch, jsonPatch: {expression: %q}}", expression)
}

func operation(fields string) string { return jsonPatch("[JSONPatch{" + fields + "}]") }

func applyConfiguration(expression string) string {
	return fmt.Sprintf("{patchType: ApplyConfiguration, applyConfiguration: {expression: %q}}", expression)
}

func TestMutation(t *testing.T) {
	grow := operation("op: 'replace', path: '/data/k', value: object.data.k + '+'")
	failing := operation("op: 'remove', path: '/data/none'")
	const again = ", reinvocationPolicy: IfNeeded"
	for name, test := range map[string]struct{ spec, want string }{
		"apply":           {mutations(applyConfiguration("Object{data: {'a': request.namespace}}")), `201 {"a":"default","k":"v"}`},
		"in turn":         {mutations(grow, grow), `201 {"k":"v++"}`},
		"reinvoked":       {mutations(grow) + again, `201 {"k":"v++"}`},
		"no longer meets": {mutations(grow) + again + `, matchConditions: [{name: a, expression: "object.data.k == 'v'"}]`, `201 {"k":"v+"}`},
		"failed test":     {mutations(operation("op: 'test', path: '/data/k', value: 'other'")), `201 {"k":"v"}`},
		"error":           {mutations(failing, grow), "403 policy 'p' with binding 'p' denied request: JSON Patch"},
		"error ignored":   {mutations(failing, grow) + ignore, `201 {"k":"v+"}`},
		"unknown field":   {mutations(operation("op: 'add', path: '/nope', value: 1")) + ignore, `500 unknown field "nope"`},
		"another kind":    {mutations(operation("op: 'add', path: '/kind', value: 'Secret'")), "500 changed the object's type"},
		"invalid result":  {mutations(operation("op: 'add', path: '/data/a b', value: ''")), "422 a b"},
		"unknown params":  {mutations(grow) + ", paramKind: {apiVersion: a/v1, kind: B}", `403 policy "p" denied request: failed to configure`},
	} {
		t.Run(name, func(t *testing.T) {
			c := open(t, registry.Options{})
			c.enforce("p", test.spec, "")
			c.expect(c.create(configMaps, sample), test.want)
		})
	}
}

func TestAnAddedContainerIsDefaultedAndSeenByTheOtherPlugins(t *testing.T) {
	c := open(t, registry.Options{})
	c.create("v1 limitranges default", "metadata: {name: a}, spec: {limits: [{type: Container, default: {cpu: 1}}]}")
	const sidecar = "Object{spec: Object.spec{initContainers: [Object.spec.initContainers{name: 's', image: 's'}]}}"
	c.enforce("add", rules("", "pods")+mutations(applyConfiguration(sidecar)), "")
	c.enforce("show", rules("", "pods")+
		say("object.spec.initContainers[0].imagePullPolicy + ' ' + object.spec.initContainers[0].resources.limits.cpu"), "")
	c.expect(c.create("v1 pods default", "metadata: {name: a}, spec: {containers: [{name: c, image: i}]}"), "422 request: Always 1")
}

func TestMutationOfACustomResourceInAnotherVersion(t *testing.T) {
	c := open(t, registry.Options{})
	c.defineThings()
	c.enforce("p", rules("example.test", "things")+mutations(
		operation("op: 'add', path: '/spec', value: {'unknown': 1}"), applyConfiguration("Object{spec: Object.spec{a: 1}}")), "")
	c.expect(c.create(things, thing), `201 {"a":1,"d":"x"}`)
}
