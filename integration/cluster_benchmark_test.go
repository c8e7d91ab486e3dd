//go:build unix

package integration

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedappsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
)

// rollOut creates Deployments, and returns when all of their replicas are available.
func rollOut(b *testing.B, client typedappsv1.DeploymentInterface, name string, deployments int, replicas int32) {
	changes, err := client.Watch(b.Context(), metav1.ListOptions{LabelSelector: "round=" + name})
	if err != nil {
		b.Fatal(err)
	}
	defer changes.Stop()
	go func() {
		for i := range deployments {
			labels := map[string]string{"round": name, "app": fmt.Sprint(name, "-", i)}
			if _, err := client.Create(b.Context(), &appsv1.Deployment{
				ObjectMeta: metav1.ObjectMeta{Name: labels["app"], Labels: labels},
				Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
					ObjectMeta: metav1.ObjectMeta{Labels: labels},
					Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "example.test/web:1"}}},
				}},
			}, metav1.CreateOptions{}); err != nil {
				b.Error(err)
				changes.Stop()
				return
			}
		}
	}()
	for available := map[string]bool{}; len(available) < deployments; {
		deployment, ok := (<-changes.ResultChan()).Object.(*appsv1.Deployment)
		if !ok {
			b.Fatal("the watch ended early")
		}
		if deployment.Status.AvailableReplicas == replicas {
			available[deployment.Name] = true
		}
	}
}

// BenchmarkDeploymentAvailable times the first Deployment of a new server, which pays for all first uses.
func BenchmarkDeploymentAvailable(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		s := serve(b)
		b.StartTimer()
		rollOut(b, s.client().AppsV1().Deployments("default"), "web", 1, 10)
		b.StopTimer()
		s.stop()
		b.StartTimer()
	}
}

// BenchmarkConvergence reports what the server spends in its whole life, from its start until all pods are available.
func BenchmarkConvergence(b *testing.B) {
	const podsPerNode, replicas = 30, 100
	for _, nodes := range []int{100, 1000} {
		pods := nodes * podsPerNode
		b.Run(fmt.Sprintf("nodes=%d,pods=%d", nodes, pods), func(b *testing.B) {
			for b.Loop() {
				s := serve(b, "--nodes", fmt.Sprint(nodes))
				rollOut(b, s.client().AppsV1().Deployments("default"), "web", pods/replicas, replicas)
				s.stop()
				state := s.command.ProcessState
				peakKiB := state.SysUsage().(*syscall.Rusage).Maxrss
				if runtime.GOOS == "darwin" { // counts bytes
					peakKiB /= 1024
				}
				b.ReportMetric((state.UserTime()+state.SystemTime()).Seconds()*1000/float64(pods), "cpu-ms/pod")
				b.ReportMetric(float64(peakKiB)/1024, "peak-MiB")
			}
		})
	}
}
