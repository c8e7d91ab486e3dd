package integration

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// The README's other command is "make test", which is running.
func TestTheReadmesMakeRunServes(t *testing.T) {
	t.Parallel()
	readme := readText(t, "../README.md")
	wantText(t, readme, "\nmake run ", "\nmake test\n")
	serverBinary(t) // so that make finds it built

	run := exec.Command("make", "-s", "--no-print-directory", "-C", "..", "run", "FLAGS=--listen 127.0.0.1:0 --data-dir "+t.TempDir())
	run.SysProcAttr, run.Stderr = &syscall.SysProcAttr{Setpgid: true}, os.Stderr
	stdout, err := run.StdoutPipe()
	if err == nil {
		err = run.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-run.Process.Pid, syscall.SIGKILL)
		_ = run.Wait()
	})
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	url, found := strings.CutPrefix(strings.TrimSpace(line), "Listening on ")
	if !found {
		t.Fatalf("make run printed %q", line)
	}
	s := &process{t: t, url: url, home: t.TempDir()}
	wantText(t, s.kubectl("get", "namespaces"), "kube-system")
}

func TestTheReadmesTranscript(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	programs := map[string]string{"mini-apiserver": serverBinary(t), "kubectl": kubectlBinary(t)}
	run := func(line string) (string, error) {
		words := strings.Fields(line)
		command := exec.Command(programs[words[0]], words[1:]...)
		command.Env = []string{"HOME=" + home}
		printed, err := command.CombinedOutput()
		return string(printed), err
	}
	t.Cleanup(func() { _, _ = run("mini-apiserver down") }) // in case the transcript ends early

	_, transcript, _ := strings.Cut(readText(t, "../README.md"), "```console")
	transcript, _, _ = strings.Cut(transcript, "\n```")
	steps := strings.Split(transcript, "\n$ ")[1:]
	if len(steps) == 0 {
		t.Fatal("the README has no transcript")
	}
	for _, step := range steps {
		command, shown, _ := strings.Cut(step, "\n")
		printed, err := run(command)
		if err != nil {
			t.Fatalf("%s: %v\n%s", command, err, printed)
		}
		wantText(t, printed, strings.TrimRight(shown, "0123456789")) // the port varies
	}
}

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages, _ := filepath.Glob("../docs/*.md")
	for _, page := range append(pages, "../README.md") {
		for _, link := range regexp.MustCompile(`\]\(([^):# ]*[./][^):# ]*)[)#]`).FindAllStringSubmatch(readText(t, page), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
