package wire

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func everyProperty() *Properties {
	return &Properties{
		Flags:       0xFFFC,
		ContentType: []byte("a"), ContentEncoding: []byte("b"), Headers: everyType().Encode(),
		DeliveryMode: Persistent, Priority: 9, CorrelationID: []byte("c"), ReplyTo: []byte("d"),
		Expiration: []byte("10"), MessageID: []byte("e"), Timestamp: 7, Type: []byte("f"),
		UserID: []byte("g"), AppID: []byte("h"), ClusterID: []byte("i"),
	}
}

func TestPropertiesSurviveEncoding(t *testing.T) {
	encoded := everyProperty().Append(nil)
	var got Properties
	if err := got.Parse(encoded); err != nil || !reflect.DeepEqual(&got, everyProperty()) {
		t.Fatalf("parsed %+v, %v", got, err)
	}
	for n := range encoded {
		if got.Parse(encoded[:n]) == nil {
			t.Fatalf("accepted the first %d of %d bytes", n, len(encoded))
		}
	}
}

func TestEveryMethodSurvivesEncoding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for id, known := range methods {
			method := known.zero()
			for _, field := range reflect.ValueOf(method).Elem().Fields() {
				fillField(field, rapid.Uint8Min(1).Draw(t, "n"))
			}
			frame, _, err := CutFrame(method.Append(nil, 7), MinFrameMax)
			if err != nil || frame.Channel != 7 {
				t.Fatalf("%v: %+v, %v", id, frame, err)
			}
			got, err := ParseMethod(frame.Payload)
			if err != nil || got.ID() != id || !reflect.DeepEqual(got, method) {
				t.Fatalf("%+v came back as %+v, %v", method, got, err)
			}
		}
	})
}

func fillField(field reflect.Value, n uint8) {
	switch field.Kind() {
	case reflect.Bool:
		field.SetBool(n%2 == 0)
	case reflect.String:
		field.SetString(string(bytes.Repeat([]byte("s"), int(n))))
	case reflect.Slice:
		field.SetBytes(Table{"n": n}.Encode())
	default:
		field.SetUint(uint64(n))
	}
}

func TestReaderFindsFramesHoweverTheyArrive(t *testing.T) {
	body := bytes.Repeat([]byte("0123456789"), 70_000)
	for _, frameMax := range []int{MinFrameMax, 1 << 20} {
		stream := AppendContent(nil, 1, []byte{0, 0}, body, frameMax)
		for _, wrap := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
			r := NewReader(wrap(bytes.NewReader(stream)), frameMax-FrameOverhead)
			var got []byte
			frame, err := r.Read()
			for ; err == nil; frame, err = r.Read() {
				if frame.Type == FrameBody {
					got = append(got, frame.Payload...)
				}
				if len(got)%3 == 0 {
					r.Shrink()
				}
			}
			if !errors.Is(err, io.EOF) || !bytes.Equal(got, body) {
				t.Fatalf("frame_max %d: %d bytes, then %v", frameMax, len(got), err)
			}
		}
	}
}

func TestMessagePathsDoNotAllocate(t *testing.T) {
	properties, body, name := everyProperty().Append(nil), make([]byte, 256), []byte("name")
	buf := make([]byte, 0, 4096)
	allocations := testing.AllocsPerRun(10, func() {
		publish := BasicPublish{Exchange: name, RoutingKey: name}
		frame, _, _ := CutFrame(publish.Append(buf, 1), MinFrameMax)
		_, args := SplitMethod(frame.Payload)
		var parsed Properties
		if publish.Parse(args) != nil || parsed.Parse(properties) != nil {
			t.Fatal("parsing failed")
		}
		if _, ok := parsed.Headers.Get("missing"); ok {
			t.Fatal("found a missing header")
		}
		deliver := BasicDeliver{ConsumerTag: name, Exchange: name, RoutingKey: name}
		ack := BasicAck{DeliveryTag: 1}
		ack.Append(AppendContent(deliver.Append(buf, 1), 1, properties, body, MinFrameMax), 1)
	})
	if allocations != 0 {
		t.Fatalf("%v allocations", allocations)
	}
}

func FuzzFrames(f *testing.F) {
	for _, known := range methods {
		f.Add(known.zero().Append(nil, 1))
	}
	f.Add(AppendContent(nil, 1, everyProperty().Append(nil), []byte("body"), MinFrameMax))
	f.Fuzz(func(t *testing.T, stream []byte) {
		r := NewReader(bytes.NewReader(stream), MinFrameMax)
		for frame, err := r.Read(); err == nil; frame, err = r.Read() {
			if method, err := ParseMethod(frame.Payload); err == nil {
				again, _, _ := CutFrame(method.Append(nil, 1), MinFrameMax)
				if got, err := ParseMethod(again.Payload); err != nil || !reflect.DeepEqual(got, method) {
					t.Fatalf("%+v came back as %+v, %v", method, got, err)
				}
			}
			var properties Properties
			if header, err := ParseHeader(frame.Payload); err == nil && properties.Parse(header.Properties) == nil {
				if !bytes.Equal(properties.Append(nil), header.Properties) {
					t.Fatalf("properties %q changed in re-encoding", header.Properties)
				}
			}
		}
		if len(r.buf) > 4*max(len(stream), idleBuffer) {
			t.Fatalf("%d bytes of input took a buffer of %d", len(stream), len(r.buf))
		}
	})
}
