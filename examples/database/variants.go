package database

// Variant is a bug or a harmless habit that the operator can be given. Without one it is correct.
type Variant string

// The bugs. Each passes a test without faults, except for [CountsPasses].
const (
	// PasswordInMemory makes up a new password whenever the operator starts.
	PasswordInMemory Variant = "password-in-memory"
	// HalfDone writes the settings only in the pass that created the Secret.
	HalfDone Variant = "half-done"
	// DropsError removes the finalizer even if the clean-up has failed.
	DropsError Variant = "drops-error"
	// DiesOnError ends the operator when a write fails.
	DiesOnError Variant = "dies-on-error"
	// TrustsError takes a failed create to mean that nothing was created.
	TrustsError Variant = "trusts-error"
	// DropsConflict takes a status for written although the write met a conflict.
	DropsConflict Variant = "drops-conflict"
	// TrustsCache starts an agent whenever its cache shows none.
	TrustsCache Variant = "trusts-cache"
	// IgnoresTombstone cleans up on a delete event, but not on one that it learned of by listing.
	IgnoresTombstone Variant = "ignores-tombstone"
	// NoFinalizer cleans up on a delete event, so it must be running to see one.
	NoFinalizer Variant = "no-finalizer"
	// DeletesFromCache deletes volumes on the word of its cache.
	DeletesFromCache Variant = "deletes-from-cache"
	// UnwatchedChild does not hear of changes to its Service.
	UnwatchedChild Variant = "unwatched-child"
	// LeavesService never takes back a Service.
	LeavesService Variant = "leaves-service"
	// CountsPasses counts its passes in the status, and each count causes the next pass.
	CountsPasses Variant = "counts-passes"
)

// The habits, which look suspicious and are correct.
const (
	// NilOnConflict relies on the event that follows a conflict.
	NilOnConflict Variant = "nil-on-conflict"
	// RetriesLate tries again five seconds after any error.
	RetriesLate Variant = "retries-late"
	// RewritesStatus writes its status in each pass, and makes one every 30 seconds.
	RewritesStatus Variant = "rewrites-status"
	// IgnoresAlreadyExists goes on when its cache lacked a child that exists.
	IgnoresAlreadyExists Variant = "ignores-already-exists"
	// ElectsLeader holds a Lease.
	ElectsLeader Variant = "elects-leader"
)

// Bugs has each bug, with a plan that finds it.
var Bugs = map[Variant]string{
	PasswordInMemory: "step2/restart",
	HalfDone:         "step1/crash@create-secrets-shop-1",
	DropsError:       "step4/fail@delete-configmaps-kube-public-default.shop-1",
	DiesOnError:      "step1/fail@create-secrets-shop-1",
	TrustsError:      "step1/lose@create-pods-1",
	DropsConflict:    "step2/conflict",
	TrustsCache:      "step1/lag@pods",
	IgnoresTombstone: "step4/gap@databases.example.com",
	NoFinalizer:      "step4/down",
	DeletesFromCache: "step3/stale",
	UnwatchedChild:   "step1/drift@services-shop",
	LeavesService:    "step3/fresh",
	CountsPasses:     "step1/undisturbed",
}

// Habits lists the habits.
var Habits = []Variant{NilOnConflict, RetriesLate, RewritesStatus, IgnoresAlreadyExists, ElectsLeader}
