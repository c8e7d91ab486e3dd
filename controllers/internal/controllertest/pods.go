package controllertest

import "time"

// CreateWorkload makes an object named w whose pods have the image a.
func (f *Fixture) CreateWorkload(resource, spec string) {
	f.Helper()
	f.Create(resource, `{metadata: {name: w}, spec: {selector: {matchLabels: {app: w}},
	  template: {metadata: {labels: {app: w}}, spec: {containers: [{name: c, image: a, resources: {requests: {cpu: 100m}}}]}}, %s}}`, spec)
}

// SetImage changes the image of the object that [Fixture.CreateWorkload] made.
func (f *Fixture) SetImage(resource, image string) {
	f.Helper()
	f.Patch(resource+"/w", "{spec: {template: {spec: {containers: [{name: c, image: %s, resources: {requests: {cpu: 100m}}}]}}}}", image)
}

// PodNames returns the pods that pass a gjson test.
func (f *Fixture) PodNames(test string) (names []string) {
	for _, name := range f.Read("pods", "#("+test+")#.metadata.name").Array() {
		names = append(names, name.Str)
	}
	return names
}

// MakeReady reports pods as running and ready.
func (f *Fixture) MakeReady(pods ...string) {
	f.Helper()
	for _, pod := range pods {
		f.Patch("pods/"+pod+"/status", `{status: {phase: Running, conditions: [{type: Ready, status: "True", lastTransitionTime: %q}]}}`,
			time.Now().Format(time.RFC3339))
	}
}

// PendingPods is a test for [Fixture.PodNames].
const PendingPods = `status.phase=="Pending"`

// RunPods makes pods ready, one at a time, until no more appear. It calls the checks after each.
func (f *Fixture) RunPods(checks ...func()) {
	f.Helper()
	for pending := f.PodNames(PendingPods); len(pending) > 0; pending = f.PodNames(PendingPods) {
		f.MakeReady(pending[0])
		for _, check := range checks {
			check()
		}
	}
}

// EndPod reports that a pod's container c has exited, and with it the pod.
func (f *Fixture) EndPod(pod string, exitCode int) {
	f.Helper()
	phase := "Failed"
	if exitCode == 0 {
		phase = "Succeeded"
	}
	f.Patch("pods/"+pod+"/status", `{status: {phase: %s, conditions: [], containerStatuses: [{name: c, state: {terminated: {exitCode: %d, finishedAt: %q}}}]}}`,
		phase, exitCode, time.Now().Format(time.RFC3339))
}
