package batch_test

import (
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/batch"
)

func collect(items iter.Seq2[batch.Item, error]) (bodies []string, err error) {
	for item, err := range items {
		if err != nil {
			return bodies, err
		}
		bodies = append(bodies, string(item.Body))
	}
	return bodies, nil
}

func TestLinesAreTheSameHoweverTheFileWasSaved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(rapid.StringMatching(` ?[a-zé€😀",]+ ?`)).Draw(t, "lines")
		var file string
		for i, line := range want {
			file += line
			if i < len(want)-1 || rapid.Bool().Draw(t, "final newline") {
				file += rapid.SampledFrom([]string{"\n", "\r\n", "\r", "\n\n", "\r\n \t\r\n", "\n\ufeff"}).Draw(t, "line end")
			}
		}
		switch rapid.IntRange(0, 2).Draw(t, "encoding") {
		case 1:
			file = "\ufeff" + file
		case 2:
			file, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(file)
		}
		streamed, err := collect(batch.Lines(iotest.OneByteReader(strings.NewReader(file)), 1<<20))
		text, _ := io.ReadAll(batch.Decode(strings.NewReader(file)))
		split, _ := collect(batch.SplitLines(text))
		if err != nil || !slices.Equal(streamed, want) || !slices.Equal(split, want) {
			t.Fatalf("streamed %q (%v), split %q", streamed, err, split)
		}
	})
}

func TestFaultsNameTheirLine(t *testing.T) {
	for file, want := range map[string]string{
		"a\r\n\r\ncaf\xe9":      "line 3 is not UTF-8",
		"a\x00\n\x00":           "line 1 is not UTF-8",
		"12345\n123456\n":       "line 2 is longer",
		"12345\r\n123456":       "line 2 is longer",
		"a\n123456789012345\nb": "line 2 is longer",
	} {
		if _, err := collect(batch.Lines(strings.NewReader(file), 5)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", file, err, want)
		}
	}
	for file, want := range map[string]string{"[1,\r\n2,\r\n]": "line 3", "[1]\n[2]": "line 2", "[\n1": "line 2", "{}": "array", "": "array"} {
		if _, err := batch.SplitArray([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", file, err, want)
		}
	}
}

func TestABadEscapeIsPlacedButNotQuoted(t *testing.T) {
	for _, value := range []string{`"\u"`, `"\uSECRET"`, `"\SECRET"`, `"\ud83d\uSECRET"`} {
		err := batch.CheckJSON([]byte("[\n"+value+",\n\n\nSECRET]"), 1)
		if err == nil || !strings.HasPrefix(err.Error(), "line 2 is not valid JSON: a backslash") {
			t.Errorf("%s: got %v", value, err)
		}
	}
}

func TestShortFirstLineComesWithoutAFurtherRead(t *testing.T) {
	further := strings.NewReader("2\n")
	for item, err := range batch.Lines(io.MultiReader(strings.NewReader("1\n"), further), 5) {
		if err != nil || string(item.Body) != "1" || further.Len() == 0 {
			t.Errorf("got %q, %v, with %d bytes unread", item.Body, err, further.Len())
		}
		break
	}
}

// Searching the line from its start after each read would take minutes.
func TestLongLineFromSmallReadsTakesLinearTime(t *testing.T) {
	line, began := strings.Repeat("x", 512<<10), time.Now()
	got, err := collect(batch.Lines(iotest.OneByteReader(strings.NewReader(line+"\r\nnext")), len(line)))
	if err != nil || !slices.Equal(got, []string{line, "next"}) {
		t.Errorf("got %d lines and %v", len(got), err)
	}
	if took := time.Since(began); took > wait.Patience {
		t.Errorf("it took %v", took)
	}
}

func TestLineCutByAFailedReadIsNoMessage(t *testing.T) {
	file := io.MultiReader(strings.NewReader("pay 100\npay 1"), iotest.ErrReader(io.ErrClosedPipe))
	got, err := collect(batch.Lines(file, 100))
	if !slices.Equal(got, []string{"pay 100"}) || err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestArrayGivesItsElementsHoweverItIsIndented(t *testing.T) {
	text := rapid.StringMatching(`[a,\\"\[\]{} \n]*`)
	element := rapid.OneOf(text.AsAny(), rapid.Int().AsAny(), rapid.MapOf(text, rapid.SliceOf(text)).AsAny())
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOf(element).Draw(t, "values")
		var want []string
		for _, value := range values {
			encoded, _ := json.Marshal(value)
			want = append(want, string(encoded))
		}
		file, _ := json.MarshalIndent(values, "\r", "\t")
		items, err := batch.SplitArray(file)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := collect(items); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestArrayElementsThatStrictParsersRefusePassUnchanged(t *testing.T) {
	want := []string{`{"a":1,"a":2}`, `"half of a pair: \ud83d"`, `1e999`, `"<\u0041>"`}
	items, err := batch.SplitArray([]byte("[" + strings.Join(want, " , ") + "]"))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := collect(items); err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestAnArrayTakesNoMoreThanOneCopy(t *testing.T) {
	const size = 4 << 20
	for name, element := range map[string]string{"small": `{"n": 1, "to": "a b"}`, "huge": `"` + strings.Repeat("x", size) + `"`} {
		count := size/len(element) + 1
		array := []byte("[" + strings.Repeat(element+",", count-1) + element + "]")
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		items, err := batch.SplitArray(array)
		if err != nil {
			t.Fatal(err)
		}
		found := 0
		for _, err := range items {
			if err == nil {
				found++
			}
		}
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; found != count || allocated > uint64(len(array))*5/4 {
			t.Errorf("%s: %d of %d elements, and %d bytes allocated for %d", name, found, count, allocated, len(array))
		}
	}
}

func ExampleLines() {
	for item, err := range batch.Lines(strings.NewReader("\ufeffone\r\n\r\ntwo"), 1024) {
		fmt.Println(item.Line, string(item.Body), err)
	}
	// Output:
	// 1 one <nil>
	// 3 two <nil>
}
