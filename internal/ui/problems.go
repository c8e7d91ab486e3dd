package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mini-apiserver/mini-apiserver/internal/ui/history"
	"github.com/mini-apiserver/mini-apiserver/internal/ui/manifest"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// problemWindow is how long a refusal or a fight counts as a problem after it last happened.
const problemWindow = 15 * time.Minute

// The categories of problems, in the order in which they are shown.
const (
	categoryNode     = "Node"
	categoryPod      = "Pod"
	categoryWorkload = "Workload"
	categoryRefusal  = "Refusal"
	categoryDeletion = "Deletion"
	categoryFight    = "Fight"
)

// problem is something that is wrong. What follows the object's name, and Cause is a sentence.
type problem struct {
	Category string `json:"category"`
	Object   ref    `json:"object"`
	// Exists is false if there is no such object to link to.
	Exists bool   `json:"exists"`
	What   string `json:"what"`
	Cause  string `json:"cause"`
	// Note says how widespread it is.
	Note string    `json:"note"`
	Time time.Time `json:"time"`

	others    int
	seeEvents bool
}

// problemOf returns nil for an object that is well, or may yet be.
func (v *viewer) problemOf(record *storage.Record) *problem {
	f := factsOf(record)
	if f.trouble == nil || f.trouble.patience > 0 && v.now.Sub(f.trouble.since) < f.trouble.patience {
		return nil
	}
	category := categoryWorkload
	switch {
	case !f.deleted.IsZero():
		category = categoryDeletion
	case record.Resource == "pods":
		category = categoryPod
	case record.Resource == "nodes":
		category = categoryNode
	}
	return &problem{
		Category: category, Object: refOf(record.Key, record.Value), Exists: true,
		What: f.trouble.what, Cause: f.trouble.cause, Time: f.trouble.since, seeEvents: f.trouble.seeEvents,
	}
}

// problems returns all that is wrong. Objects of one owner that have the same trouble count as one.
func (v *viewer) problems() []*problem {
	var problems []*problem
	type likeness struct{ owner, resource, what string }
	alike := map[likeness]*problem{}
	for _, k := range v.kinds() {
		if k.Resource == "events" { // they are many, and have no state
			continue
		}
		for record := range v.records(k.Resource, "") {
			f := factsOf(record)
			if f.trouble == nil {
				continue
			}
			key := likeness{f.uid, record.Resource, f.trouble.what}
			if len(f.owners) > 0 {
				key.owner = string(f.owners[0].UID)
			}
			if found := v.problemOf(record); found != nil && alike[key] != nil {
				alike[key].others++
			} else if found != nil {
				alike[key] = found
				problems = append(problems, found)
			}
		}
	}
	problems = slices.Concat(problems, v.refusals(v.mayRead), v.fights(v.mayRead))
	order := []string{categoryNode, categoryPod, categoryWorkload, categoryRefusal, categoryDeletion, categoryFight}
	slices.SortStableFunc(problems, func(a, b *problem) int {
		return cmp.Compare(slices.Index(order, a.Category), slices.Index(order, b.Category))
	})
	return problems
}

// explain finishes the problems that are to be shown.
func (v *viewer) explain(problems []*problem) []*problem {
	for _, p := range problems {
		if p.seeEvents {
			events := v.eventsAbout(p.Object, "")
			isCause := func(e *event) bool {
				return e.Type == "Warning" && !e.Time.Before(p.Time) && !strings.Contains(e.Reason, "Schedul")
			}
			if i := slices.IndexFunc(events, isCause); i >= 0 {
				p.Cause = events[i].Message
			}
		}
		if p.others > 0 {
			p.Note = fmt.Sprintf("%d more of the same owner", p.others)
		}
		p.Cause = strings.TrimRight(manifest.Shorten(manifest.Redact(p.Cause), 800), ". \n") + "."
	}
	return first(problems, len(problems))
}

func (v *viewer) refusals(wanted func(storage.Key) bool) []*problem {
	var problems []*problem
	for _, refusal := range v.Refusals(v.now.Add(-problemWindow)) {
		if !wanted(refusal.Key) {
			continue
		}
		p := &problem{
			Category: categoryRefusal, Object: ref{refusal.Resource, refusal.Resource, refusal.Namespace, refusal.Name},
			Exists: v.registry.Store().Get(refusal.Key) != nil, Cause: refusal.Message, Time: refusal.Last,
			What: fmt.Sprintf("%s by %s was refused by %s",
				strings.TrimSuffix(refusal.Verb+" of "+refusal.Subresource, " of "),
				nameOf(refusal.Writer), refusal.By),
		}
		if k, err := v.kindOf(refusal.Resource); err == nil {
			p.Object.Kind = k.Kind
		}
		if refusal.By == history.FieldManager {
			p.Category, p.What = categoryFight, "has fields that "+nameOf(refusal.Writer)+" cannot apply"
		}
		if refusal.Count > 1 {
			p.Note = fmt.Sprintf("%d times", refusal.Count)
		}
		problems = append(problems, p)
	}
	return problems
}

func nameOf(writer history.Writer) string { return cmp.Or(writer.Manager, writer.User) }
