package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheManualsRehearsalOfADrain(t *testing.T) {
	t.Parallel()
	_, manual, _ := strings.Cut(readText(t, "../docs/loading.md"), "## Rehearsing")
	blocks := strings.Split(manual, "```")
	dump, transcript := strings.TrimPrefix(blocks[1], "sh\n"), strings.TrimPrefix(blocks[3], "console\n")

	production := serve(t, "--in-memory", "--zones", "a,b,c", "--load", "testdata/shop.yaml")
	eventually(t, "production runs", func() bool {
		return strings.Count(production.kubectl("get", "pods", "-n", "shop"), "1/1") == 5
	})
	home := t.TempDir()
	dump, file, _ := strings.Cut(strings.TrimSpace(dump), " > ")
	if err := os.WriteFile(filepath.Join(home, file), []byte(production.kubectl(strings.Fields(dump)[1:]...)), 0o600); err != nil {
		t.Fatal(err)
	}

	programs := map[string]string{"kubectl": kubectlBinary(t), "mini-apiserver": serverBinary(t)}
	command := func(line string) *exec.Cmd {
		words := strings.Fields(line)
		c := exec.Command(programs[words[0]], words[1:]...)
		c.Dir, c.Env = home, []string{"HOME=" + home, "XDG_DATA_HOME=" + home}
		return c
	}
	run := func(line string) string {
		printed, err := command(line).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", line, err, printed)
		}
		return string(printed)
	}
	t.Cleanup(func() { run("mini-apiserver down copy --delete") })

	for _, step := range strings.Split(transcript, "$ ")[1:] {
		line, shown, _ := strings.Cut(step, "\n")
		printed := func() string { return run(line) }
		if strings.Contains(line, " drain ") { // it would go on until its timeout
			var text output
			drain := command(line)
			drain.Stdout, drain.Stderr, printed = &text, &text, text.String
			if err := drain.Start(); err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() {
				_ = drain.Process.Kill()
				_ = drain.Wait()
			})
		}
		words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
		eventually(t, line+" prints "+shown, func() bool { return strings.Contains(words(printed()), words(shown)) })
	}
	eventually(t, "web has moved, though its Secret was not dumped", func() bool {
		pods := run("kubectl --context mini-copy get pods -n shop -l app=web -o wide")
		return strings.Count(pods, "1/1") == 3 && !strings.Contains(pods, "sim-node-1")
	})
}
