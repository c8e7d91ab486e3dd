package manifests

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Reader finds the objects in files.
type Reader struct {
	Stdin io.Reader
	// Command reads manifests from standard input. It is named to a user who gave a chart or a kustomization.
	Command string
}

// Read returns the documents of files, of all manifests in and below folders, and of standard input.
// It fails if a path cannot be read or holds nothing. A malformed document is returned with its Err.
func (r Reader) Read(paths ...string) (documents []*Document, err error) {
	for _, path := range paths {
		sources, err := r.sourcesAt(path)
		if err != nil {
			return nil, err
		}
		parsed := make([][]*Document, len(sources))
		var parsers errgroup.Group
		parsers.SetLimit(runtime.GOMAXPROCS(0))
		for i, s := range sources {
			parsers.Go(func() error {
				parsed[i] = s.parse()
				return nil
			})
		}
		_ = parsers.Wait() // errors are in the documents
		found := slices.Concat(parsed...)
		if len(found) == 0 && path == Stdin {
			return nil, fmt.Errorf("%s holds no objects", stdinName)
		} else if len(found) == 0 {
			return nil, fmt.Errorf("%s holds no objects; of a folder, the .yaml, .yml and .json files are read", path)
		}
		documents = append(documents, found...)
	}
	return documents, nil
}

const stdinName = "<stdin>"

func (r Reader) sourcesAt(path string) (sources []*source, err error) {
	if path == Stdin {
		return readSources(stdinName, r.Stdin)
	}
	files, err := manifestsAt(path)
	if err != nil {
		return nil, err
	}
	for _, name := range files {
		if err := r.refuseUnrendered(name); err != nil {
			return nil, err
		}
	}
	for _, name := range files {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		more, err := readSources(name, file)
		_ = file.Close() // it was only read
		if err != nil {
			return nil, err
		}
		sources = append(sources, more...)
	}
	return sources, nil
}

// manifestsAt returns a file's own path, or the manifests in and below a folder.
func manifestsAt(path string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		isManifest := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
		if !hidden && !entry.IsDir() && (isManifest || entry.Name() == "Kustomization") {
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	return files, err
}

// refuseUnrendered fails for the file that makes its folder a chart or a kustomization, and for a packaged chart.
func (r Reader) refuseUnrendered(file string) error {
	what, renderer, path := "a Helm chart", "helm template", filepath.Dir(file)
	switch name := filepath.Base(file); {
	case name == "kustomization.yaml" || name == "kustomization.yml" || name == "Kustomization":
		what, renderer = "a kustomization", "kubectl kustomize"
	case strings.HasSuffix(name, ".tgz"):
		path = file
	case name != "Chart.yaml":
		return nil
	}
	if !filepath.IsAbs(path) && path != "." { // or helm would take it for a repository's chart
		path = "." + string(filepath.Separator) + path
	}
	return fmt.Errorf("%s is %s, which must be rendered first: %s %s | %s", path, what, renderer, sysutil.ShellQuote(path), r.Command)
}

func readSources(name string, from io.Reader) ([]*source, error) {
	text, err := io.ReadAll(transform.NewReader(from, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	return split(name, bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))), nil
}
