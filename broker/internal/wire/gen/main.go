// Command gen writes package wire's methods from the table in methods.txt.
package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"go/format"
	"log"
	"os"
	"strings"
	"text/template"
)

var (
	//go:embed methods.txt
	table string
	//go:embed methods.tmpl
	layout string
)

// A kind says how a protocol type is held, read and written in Go.
type kind struct{ goType, zero, read, write string }

var kinds = map[string]kind{
	"bit":      {goType: "bool"},
	"octet":    {"uint8", "0", "d.uint8()", "append(dst, %s)"},
	"short":    {"uint16", "0", "d.uint16()", "binary.BigEndian.AppendUint16(dst, %s)"},
	"long":     {"uint32", "0", "d.uint32()", "binary.BigEndian.AppendUint32(dst, %s)"},
	"longlong": {"uint64", "0", "d.uint64()", "binary.BigEndian.AppendUint64(dst, %s)"},
	"code":     {"ReplyCode", "0", "ReplyCode(d.uint16())", "binary.BigEndian.AppendUint16(dst, uint16(%s))"},
	"method":   {"MethodID", "0", "MethodID(d.uint32())", "binary.BigEndian.AppendUint32(dst, uint32(%s))"},
	"shortstr": {"string", `""`, "d.text()", "appendShort(dst, %s)"},
	"longstr":  {"string", `""`, "string(d.long())", "appendLong(dst, %s)"},
	"view":     {"[]byte", `""`, "d.short()", "appendShort(dst, %s)"},
	"table":    {"RawTable", `""`, "d.table()", "appendLong(dst, %s)"},
}

// A method holds the lines of Go that the template puts together.
type method struct {
	Name, Type, Class, Index string
	Fields, Reads, Writes    []string
}

func main() {
	var methods []method
	for line := range strings.Lines(table) {
		if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
			methods = append(methods, parseMethod(words))
		}
	}
	var source bytes.Buffer
	if err := template.Must(template.New("").Parse(layout)).Execute(&source, methods); err != nil {
		log.Fatal(err)
	}
	formatted, err := format.Source(source.Bytes())
	if err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile("methods_gen.go", formatted, 0o600); err != nil {
		log.Fatal(err)
	}
}

func parseMethod(words []string) method {
	m := method{Name: words[0], Class: words[1], Index: words[2]}
	for part := range strings.FieldsFuncSeq(m.Name, func(r rune) bool { return r == '.' || r == '-' }) {
		m.Type += strings.ToUpper(part[:1]) + part[1:]
	}
	var bits []string
	for _, word := range words[3:] {
		name, typ, _ := strings.Cut(word, ":")
		k := kinds[typ]
		if name != "_" {
			m.Fields = append(m.Fields, name+" "+k.goType)
		}
		if typ == "bit" {
			bits = append(bits, name)
			continue
		}
		m.addBits(bits)
		bits = nil
		m.addField(name, k)
	}
	m.addBits(bits)
	return m
}

func (m *method) addField(name string, k kind) {
	target, value := "m."+name, "m."+name
	if name == "_" {
		target, value = "_", k.zero
	}
	m.Reads = append(m.Reads, target+" = "+k.read)
	m.Writes = append(m.Writes, "dst = "+fmt.Sprintf(k.write, value))
}

// addBits packs neighbouring bit fields into one octet. No method has two runs.
func (m *method) addBits(names []string) {
	if len(names) == 0 {
		return
	}
	if names[0] == "_" {
		m.addField("_", kinds["octet"])
		return
	}
	m.Reads = append(m.Reads, "bits := d.uint8()")
	var terms []string
	for i, name := range names {
		m.Reads = append(m.Reads, fmt.Sprintf("m.%s = bits&%d != 0", name, 1<<i))
		terms = append(terms, fmt.Sprintf("bit(m.%s, %d)", name, i))
	}
	m.Writes = append(m.Writes, "dst = append(dst, "+strings.Join(terms, "|")+")")
}
