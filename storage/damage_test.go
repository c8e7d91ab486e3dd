package storage

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/bbolt"
)

// churn writes and deletes values of mixed sizes, which gives a file branches, long leaves and free pages.
func churn(t testing.TB, s *Store, random *rand.Rand, writes int) {
	for range writes {
		key := pod(fmt.Sprint(strings.Repeat("long", 60), random.IntN(writes/2)))
		if s.Get(key) != nil && random.IntN(2) == 0 {
			remove(t, s, key)
		} else {
			put(t, s, key, strings.Repeat("v", random.IntN(1<<random.IntN(14))))
		}
	}
}

// usedFile returns the bytes of a data file that has seen churn, up to its last page in use, and its contents.
func usedFile(t testing.TB, writes int) ([]byte, Snapshot) {
	path := dataPath(t)
	s := open(t, must(openBolt(path, bbolt.Options{NoSync: true})), Options{})
	churn(t, s, rand.New(rand.NewPCG(1, 0)), writes)
	succeed(t, s.Close())
	var size int64
	editFile(t, path, func(tx *bbolt.Tx) error {
		size = tx.Size()
		return nil
	})
	return must(os.ReadFile(path))[:size+int64(os.Getpagesize())], s.Snapshot()
}

func editFile(t testing.TB, path string, edit func(*bbolt.Tx) error) {
	db := must(bbolt.Open(path, 0o600, &bbolt.Options{NoFreelistSync: true}))
	succeed(t, errors.Join(db.Update(edit), db.Close()))
}

func TestFilesThatAreNotWholeAreRefusedAndLeftAlone(t *testing.T) {
	whole, contents := usedFile(t, 100)
	edited := func(base []byte, edit func(*bbolt.Tx) error) []byte {
		path := fileOf(t, base)
		editFile(t, path, edit)
		return must(os.ReadFile(path))
	}
	setMeta := func(key string, number int64) []byte {
		return edited(whole, func(tx *bbolt.Tx) error { return putNumber(tx.Bucket([]byte(metaBucket)), key, number) })
	}
	flipped := func(at int) []byte {
		data := bytes.Clone(whole)
		data[at] ^= 1
		return data
	}
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"no bytes":             {nil, "it is empty"},
		"a few bytes":          {whole[:100], "not a mini-apiserver data file"},
		"one page":             {whole[:os.Getpagesize()], "too small"},
		"half":                 {whole[:len(whole)/2], "cut short"},
		"text":                 {bytes.Repeat([]byte("kind: Pod\n"), 5000), "not a mini-apiserver data file"},
		"another program's":    {edited(nil, func(*bbolt.Tx) error { return nil }), "not a mini-apiserver data file"},
		"a newer format":       {setMeta(formatKey, 2), "it has format 2, and this release reads format 1"},
		"a rewound revision":   {setMeta(revisionKey, 5), "damaged"},
		"the first meta page":  {flipped(40), "page 0 is damaged"},
		"the second meta page": {flipped(os.Getpagesize() + 40), "page 1 is damaged"},
		"a changed value":      {bytes.ReplaceAll(whole, []byte("vvvv"), []byte("vvvw")), "a record is damaged"},
		"a lost record": {edited(whole, func(tx *bbolt.Tx) error {
			return tx.Bucket([]byte(recordsBucket)).Delete(encodeRecord(contents.Records[0]).key)
		}), "damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			path := fileOf(t, c.data)
			_, openErr := OpenBolt(path)
			_, readErr := ReadSnapshot(path)
			for _, err := range []error{openErr, readErr, CompactBolt(path)} {
				if message := fmt.Sprint(err); !strings.Contains(message, c.want) || !strings.Contains(message, path) {
					t.Errorf("got %v, want the path and %q", err, c.want)
				}
			}
			if !bytes.Equal(must(os.ReadFile(path)), c.data) {
				t.Error("the file was changed")
			}
		})
	}
}

// Damage to a free page or to padding is harmless. All other damage must be refused.
func TestSeededDamageIsRefusedOrHarmless(t *testing.T) {
	whole, contents := usedFile(t, 300)
	pageSize, path, refused := os.Getpagesize(), dataPath(t), 0
	const trials = 240
	for seed := range uint64(trials) {
		random, data := rand.New(rand.NewPCG(seed, 0)), bytes.Clone(whole)
		somePage := func() []byte { return data[random.IntN(len(data)/pageSize)*pageSize:][:pageSize] }
		switch seed % 6 {
		case 0:
			data = data[:random.IntN(len(data))]
		case 1:
			clear(somePage())
		case 2:
			// A misdirected write that has the right page number. An earlier root page would make a whole earlier file.
			if to, from := somePage(), somePage(); !bytes.Contains(from, []byte(metaBucket)) {
				copy(to[8:], from[8:])
			}
		case 3:
			somePage()[random.IntN(pageSize)] ^= 1 << random.IntN(8)
		default: // the page's header and first elements, which bbolt follows blindly
			somePage()[8+random.IntN(56)] ^= 1 << random.IntN(8)
		}
		succeed(t, os.WriteFile(path, data, 0o600))
		backend, err := OpenBoltNoSync(path)
		if err != nil {
			refused++
			if !bytes.Equal(must(os.ReadFile(path)), data) {
				t.Fatalf("seed %d: the file was refused (%v) and changed", seed, err)
			}
			continue
		}
		s := open(t, backend, Options{})
		if !slices.Equal(describeSnapshot(s.Snapshot()), describeSnapshot(contents)) {
			t.Fatalf("seed %d: the file opened with other contents, of revision %d for %d", seed, s.Revision(), contents.Revision)
		}
		succeed(t, s.Close())
	}
	if refused < trials/3 {
		t.Errorf("only %d of %d trials did damage", refused, trials)
	}
}

// Runs of writes and deletions split and merge pages at every level. The check must never refuse the result.
func TestWholeFilesPassTheCheckAtEveryStage(t *testing.T) {
	const names = 1500
	persister, random := must(openBoltPersister(dataPath(t), bbolt.Options{NoSync: true})), rand.New(rand.NewPCG(2, 0))
	defer func() { succeed(t, persister.close()) }()
	present := map[Key]*Record{}
	for revision := int64(2); revision < 70; revision++ {
		batch := map[Key]*Record{}
		for range 1 + random.IntN(3) {
			first, step, deleting := random.IntN(names), 1+random.IntN(2), random.IntN(2) == 0
			for i := range 1 + random.IntN(1<<random.IntN(12)) {
				key := pod(fmt.Sprintf("%0200d", (first+i*step)%names))
				batch[key] = &Record{Key: key, Revision: revision}
				delete(present, key)
				if !deleting {
					batch[key].Value, present[key] = make([]byte, random.IntN(1<<random.IntN(14))), batch[key]
				}
			}
		}
		succeed(t, persister.save(revision, batch))
		if contents, err := persister.db.read(); err != nil || len(contents.Records) != len(present) {
			t.Fatalf("revision %d: read %d of %d records: %v", revision, len(contents.Records), len(present), err)
		}
	}
}

func TestAFileInUseIsRefused(t *testing.T) {
	path := dataPath(t)
	s := openFile(t, path)
	_, openErr := OpenBolt(path)
	_, restoreErr := RestoreBolt(path, Snapshot{}, true)
	for _, err := range []error{openErr, restoreErr, CompactBolt(path)} {
		if !errors.Is(err, errLocked) {
			t.Errorf("got %v, want %v", err, errLocked)
		}
	}
	put(t, s, pod("a"), "x")
	succeed(t, s.Close())
	equal(t, describeSnapshot(must(ReadSnapshot(path))), "default/a@2=x", "at 2")
}

func namesBeside(path string) (names []string) {
	for _, entry := range must(os.ReadDir(filepath.Dir(path))) {
		names = append(names, entry.Name())
	}
	return names
}

func TestTempFilesLeftByACrashAreCleared(t *testing.T) {
	path := dataPath(t)
	for _, suffix := range []string{".draft-123", ".backup"} {
		succeed(t, os.WriteFile(path+suffix, []byte("half"), 0o600))
	}
	openFile(t, path)
	equal(t, namesBeside(path), "data.db", "data.db.backup")
}

func FuzzRecord(f *testing.F) {
	seed := encodeRecord(&Record{Key: pod("a/b"), Revision: 7, Value: []byte("{}")})
	f.Add(seed.key, seed.value)
	f.Fuzz(func(t *testing.T, key, value []byte) {
		if record, err := (encodedRecord{key, value}).decode(); err == nil {
			if again := encodeRecord(record); !bytes.Equal(again.key, key) || !bytes.Equal(again.value, value) {
				t.Errorf("%q, %q came back as %q", key, value, again)
			}
		}
		record := &Record{Key: pod(string(key)), Revision: 7, Value: append([]byte{}, value...)}
		equal(t, []string{describe(must(encodeRecord(record).decode()))}, describe(record))
	})
}

// FuzzDataFile writes a patch over a data file. A whole file is too large an input to mutate well.
func FuzzDataFile(f *testing.F) {
	whole, contents := usedFile(f, 40)
	f.Add(uint8(3), uint16(10), []byte{0xff})
	f.Fuzz(func(t *testing.T, page uint8, offset uint16, patch []byte) {
		data := bytes.Clone(whole)
		copy(data[(int(page)*os.Getpagesize()+int(offset))%len(data):], patch)
		if backend, err := OpenBolt(fileOf(t, data)); err == nil {
			equal(t, describeSnapshot(open(t, backend, Options{}).Snapshot()), describeSnapshot(contents)...)
		}
	})
}
