package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	authenticationv1 "k8s.io/api/authentication/v1"
)

func fileWith(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestATokenFileMeansTheSameHoweverItIsSaved(t *testing.T) {
	const clean = "sesame,bob,7,\"staff,ops\"\nopen,Zoë Lee,8\n"
	want := map[string]authenticationv1.UserInfo{
		"sesame": {Username: "bob", UID: "7", Groups: []string{"staff", "ops"}},
		"open":   {Username: "Zoë Lee", UID: "8"},
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean":           clean,
		"byte order mark": "\ufeff" + clean,
		"UTF-16":          utf16,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"spaces":          " sesame , bob, 7,\t\"staff, ops ,\" \nopen, Zoë Lee ,8",
		"empty lines":     "\n  \t\n" + clean + ",,,\n",
		"empty columns":   strings.ReplaceAll(clean, "\n", ",,\n"),
		"pasted twice":    clean + clean,
	} {
		got, err := readTokenFile(fileWith(t, text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestABadTokenFileIsRefusedWithoutShowingAToken(t *testing.T) {
	for text, want := range map[string]string{
		"a,b,c\nsesame,bob\n":            "line 2 needs a token",
		"sesame;bob;7\n":                 "line 1 needs a token",
		"sesame,bob,7\n\nsesame,eve,8\n": "line 3 repeats the token of line 1",
		"sesame,bob,7,staff,ops\n":       "line 1 has more than four columns",
		"a,b,c\nsesame,bob,7,\"staff\n":  "line 2 is not CSV",
		"#sesame,bob,7\n":                "line 1 begins with #",
		"sesame,Zo\xeb,7\n":              "invalid UTF-8",
	} {
		_, err := readTokenFile(fileWith(t, text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
