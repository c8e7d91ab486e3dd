package integration

import (
	"bytes"
	"os"
	"testing"
)

// A template can call any method by its name, so with one in the program the linker drops no unused method.
func TestTheBinaryExecutesNoTemplate(t *testing.T) {
	t.Parallel()
	binary, err := os.ReadFile(serverBinary(t))
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Contains(binary, []byte("net/http.(*Server).Serve")) {
		t.Fatal("the binary has no function names to look through")
	}
	if bytes.Contains(binary, []byte("text/template.(*Template).execute")) {
		t.Error("text/template is linked; 'go build -ldflags=-dumpdep' shows what calls it")
	}
}
