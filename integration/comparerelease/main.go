// Command comparerelease starts the kube-apiserver of KUBEBUILDER_ASSETS, and this server as the same release. It prints
// each served resource, verb, OpenAPI field and feature gate in which they differ, and so what the tables of
// internal/profile lack.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/server"
)

// onPurpose matches the differences that docs/compatibility.md lists.
var onPurpose = regexp.MustCompile(`metrics\.k8s\.io|io\.k8s\.metrics|/proxy |status/stats|deprecatedPublicIPs`)

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	environment := &envtest.Environment{}
	config, err := environment.Start()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, environment.Stop()) }()
	reference := discovery.NewDiscoveryClientForConfigOrDie(config)
	version, err := reference.ServerVersion()
	if err != nil {
		return err
	}
	s, err := server.Start(ctx, server.Options{KubernetesVersion: version.GitVersion})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()

	theirs, theirErr := describe(ctx, reference)
	ours, ourErr := describe(ctx, discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: s.URL()}))
	differences, gatesErr := compareGates(ctx, reference, version.GitVersion)
	if err := errors.Join(theirErr, ourErr, gatesErr); err != nil {
		return err
	}
	for fact := range theirs.Difference(ours) {
		differences = append(differences, "missing: "+fact)
	}
	for fact := range ours.Difference(theirs) {
		differences = append(differences, "surplus: "+fact)
	}
	differences = slices.DeleteFunc(differences, onPurpose.MatchString)
	slices.Sort(differences)
	for _, difference := range differences {
		fmt.Println(difference)
	}
	if len(differences) > 0 {
		return fmt.Errorf("%s: %d differences", version.GitVersion, len(differences))
	}
	fmt.Printf("%s: %d resources, verbs and fields agree, as do the feature gates\n", version.GitVersion, theirs.Intersection(ours).Len())
	return nil
}

// describe returns a line for each verb of each resource, and for each field in OpenAPI.
func describe(ctx context.Context, client *discovery.DiscoveryClient) (sets.Set[string], error) {
	facts := sets.New[string]()
	groups, err := client.ServerGroups()
	if err != nil {
		return nil, err
	}
	for _, group := range groups.Groups {
		for _, version := range group.Versions {
			list, err := client.ServerResourcesForGroupVersion(version.GroupVersion)
			if err != nil {
				return nil, err
			}
			for _, r := range list.APIResources {
				name := list.GroupVersion + "/" + r.Name
				facts.Insert(fmt.Sprint(name, " is ", r.Kind, r.ShortNames, r.Categories, r.Namespaced))
				for _, verb := range r.Verbs {
					facts.Insert(name + " takes " + verb)
				}
			}
		}
	}

	var document struct {
		Definitions map[string]struct{ Properties map[string]json.RawMessage }
	}
	body, err := client.RESTClient().Get().AbsPath("/openapi/v2").SetHeader("Accept", "application/json").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &document)
	}
	for name, definition := range document.Definitions {
		for field := range definition.Properties {
			facts.Insert(name + "." + field)
		}
	}
	return facts, err
}

var gateMetric = regexp.MustCompile(`kubernetes_feature_enabled\{name="(\w+)".*\} ([01])`)

// compareGates checks that each of the reference's gates is known, with the same default.
func compareGates(ctx context.Context, reference *discovery.DiscoveryClient, release string) (differences []string, err error) {
	metrics, err := reference.RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	matches := gateMetric.FindAllStringSubmatch(string(metrics), -1)
	if err == nil && len(matches) == 0 {
		return nil, errors.New("the server reports no feature gates: KUBEBUILDER_ASSETS must hold the real programs")
	}
	for _, match := range matches {
		if match[1] == "AllAlpha" || match[1] == "AllBeta" {
			continue
		}
		setting := fmt.Sprintf("%s=%t", match[1], match[2] == "1")
		if p, err := profile.New(profile.Options{KubernetesVersion: release, FeatureGates: setting}); err != nil || p.FeatureGates() != "" {
			differences = append(differences, "missing: the default "+setting)
		}
	}
	return differences, err
}
