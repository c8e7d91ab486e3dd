package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A state is a sorted list of lines such as `Pod a-0 status.phase="Running"`, without what is left to chance:
// uids, times, hashes, generated names, the order of lists, and the wording of messages.

// uncompared holds keys, at any depth, whose values count only as present.
var uncompared = []string{
	"message", "resourceVersion", "generation", "observedGeneration", "clusterIP", "clusterIPs",
	"ca.crt", "token", "kubernetes.io/description", "certificate", "request", "warning",
}

// ignoredLines are left out, each for its reason.
var ignoredLines = regexp.MustCompile(strings.Join([]string{
	// The two admins differ.
	`^CertificateSigningRequest \S+ spec\.(username|groups|uid|extra)`,
	// Once a Service is an ExternalName, a real watch shows this and a real get does not.
	`^Service \S+ spec\.internalTrafficPolicy`,
	// A cluster leaves this out of a write that no pod's readiness has brought about.
	`^Endpoint\S+ \S+ metadata\.annotations\.endpoints\.kubernetes\.io/last-change-trigger-time`,
	// These Events depend on which of two controllers comes first, or on a node's living through a tick of 5 seconds.
	`^Event on (ReplicaSet Warning FailedCreate|Node Normal (RegisteredNode|RemovingNode))`,
	`^Event on (Pod Warning FailedScheduling|Endpoints Warning FailedTo|Service Warning FailedToUpdate)`,
}, "|"))

var (
	uid         = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	timestamp   = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)
	tokenVolume = regexp.MustCompile(`kube-api-access-\w+`)
	imageTag    = regexp.MustCompile(`"image":"app:(\w+)"`)
)

// learnAliases notes what stands for an object's generated name and for its template's hash.
func (s *space) learnAliases(o object) {
	const suffixLength = 5
	if prefix := o.GetGenerateName(); prefix != "" && len(o.GetName()) == len(prefix)+suffixLength {
		s.aliases[o.GetName()[len(prefix)-1:]] = "-*"
	}
	if o.GetKind() == "ReplicaSet" || o.GetKind() == "ControllerRevision" {
		// Templates differ only in their image.
		text, _ := o.MarshalJSON() // it was decoded from JSON
		if _, hash, found := strings.Cut(o.GetName(), "-"); found {
			s.aliases[hash] = "hash" + string(imageTag.FindSubmatch(text)[1])
		}
	}
}

type described struct {
	object
	lines []string
}

// describeAll returns the objects of a kind, or all, in an order that is the same on both sides.
func (s *space) describeAll(kind string) (all []described) {
	s.mu.Lock()
	objects := slices.Collect(maps.Values(s.objects))
	var pairs []string
	for text, alias := range s.aliases {
		pairs = append(pairs, text, alias)
	}
	s.mu.Unlock()
	aliases := strings.NewReplacer(pairs...)
	for _, o := range objects {
		if cmp.Or(kind, o.GetKind()) == o.GetKind() {
			all = append(all, described{o, describe(o, aliases)})
		}
	}
	slices.SortFunc(all, func(a, b described) int { return slices.Compare(a.lines, b.lines) })
	return all
}

func (s *space) list(resource string) (objects []object) {
	for _, d := range s.describeAll(resources[resource].kind) {
		objects = append(objects, d.object)
	}
	return objects
}

// state has each kind of Event once, or no Events.
func (s *space) state(withEvents bool) (lines []string) {
	for _, d := range s.describeAll("") {
		if d.GetKind() != "Event" || withEvents && !slices.Contains(lines, d.lines[0]) {
			lines = append(lines, d.lines...)
		}
	}
	slices.Sort(lines)
	return slices.DeleteFunc(lines, ignoredLines.MatchString)
}

func describe(o object, aliases *strings.Replacer) (lines []string) {
	if o.GetKind() == "Event" {
		return []string{fmt.Sprintf("Event on %s %s %s from %s", get[string](o, "involvedObject.kind"),
			get[string](o, "type"), get[string](o, "reason"), get[string](o, "reportingComponent"))}
	}
	copied := o.DeepCopy()
	copied.SetManagedFields(nil)
	if observed := get[int64](o, "status.observedGeneration"); observed > 0 && o.GetKind() != "Pod" {
		copied.Object["generationIsObserved"] = observed == o.GetGeneration()
	}
	name := o.GetKind() + " " + aliases.Replace(o.GetName())
	if ip := get[string](o, "status.podIP"); ip != "" {
		name += "@" + ip
	}
	var flatten func(path string, value any)
	flatten = func(path string, value any) {
		if fields, ok := value.(map[string]any); ok && len(fields) > 0 {
			for key, field := range fields {
				flatten(path+"."+key, field)
			}
		} else if items, ok := value.([]any); ok && len(items) > 0 {
			for _, item := range items {
				lines = append(lines, name+" "+path[1:]+"[]="+compact(item))
			}
		} else {
			lines = append(lines, name+" "+path[1:]+"="+compact(value))
		}
	}
	flatten("", scrub(copied.Object, aliases))
	slices.Sort(lines)
	return lines
}

func compact(value any) string {
	text, _ := json.Marshal(value) // it was decoded from JSON
	return string(text)
}

func scrub(value any, aliases *strings.Replacer) any {
	switch value := value.(type) {
	case string:
		value = uid.ReplaceAllString(timestamp.ReplaceAllString(value, "TIME"), "UID")
		return aliases.Replace(tokenVolume.ReplaceAllString(value, "TOKEN"))
	case []any:
		for i := range value {
			value[i] = scrub(value[i], aliases)
		}
		slices.SortFunc(value, func(a, b any) int { return cmp.Compare(compact(a), compact(b)) })
	case map[string]any:
		fields := map[string]any{}
		for key, field := range value {
			if slices.Contains(uncompared, key) {
				field = "*"
			}
			fields[aliases.Replace(key)] = scrub(field, aliases)
		}
		return fields
	}
	return value
}

// difference returns the lines that one side has more often than the other.
func difference(reference, ours []string) (lines []string) {
	surplus := map[string]int{}
	for _, line := range reference {
		surplus[line]++
	}
	for _, line := range ours {
		surplus[line]--
	}
	for _, line := range slices.Sorted(maps.Keys(surplus)) {
		if surplus[line] > 0 {
			lines = append(lines, "real: "+line)
		} else if surplus[line] < 0 {
			lines = append(lines, "ours: "+line)
		}
	}
	return lines
}

// abridge leaves one line of an object that only one side has.
func abridge(lines []string) (kept []string) {
	const width = 400
	whole := map[string]bool{}
	for _, line := range lines {
		if words := strings.Fields(line); len(words) == 4 && strings.HasPrefix(words[3], "kind=") {
			whole[strings.Join(words[:3], " ")] = true
			kept = append(kept, strings.Join(words[:3], " ")+" exists")
		}
	}
	for _, line := range lines {
		if words := strings.Fields(line); len(words) < 3 || !whole[strings.Join(words[:3], " ")] {
			kept = append(kept, line[:min(len(line), width)])
		}
	}
	return kept
}
