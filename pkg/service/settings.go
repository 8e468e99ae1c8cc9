package service

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caarlos0/env/v11"
)

const byteOrderMark = "\ufeff"

// BadSetting is the error for a setting that cannot be used. Pass a Secret as
// given to keep its value out of the message.
func BadSetting(name string, given any, expected string) error {
	return fmt.Errorf("%s is %q; expected %s", name, fmt.Sprint(given), expected)
}

// Load fills the struct that cfg points to from the environment, by the tags
// `env`, `envDefault` and, for numbers, `min` and `max`. Nested structs are
// filled too. Every bad value is reported, by name.
//
// Values lose surrounding space, a byte-order mark and one pair of quotes; an
// empty one is unset. Lists are split at commas. A field whose type is or
// embeds Secret, or is a list of them, also loads from the file NAME_FILE.
// A field's UnmarshalText returns, as its error, what it expects: "a size such
// as 16MiB".
func Load(cfg any) error {
	return LoadFrom(cfg, env.ToMap(os.Environ()))
}

// LoadFrom is Load with the given variables in place of the environment.
func LoadFrom(cfg any, variables map[string]string) error {
	values := map[string]string{}
	var problems []error
	for _, s := range settingsOf(reflect.ValueOf(cfg).Elem()) {
		value, err := s.lookUp(variables)
		if err == nil && value != "" {
			values[s.name] = value
			err = s.try(value)
		}
		problems = append(problems, err)
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	if err := env.ParseWithOptions(cfg, env.Options{Environment: values, FuncMap: parsers}); err != nil {
		return fmt.Errorf("read settings: %w", err)
	}
	return checkRanges(cfg)
}

// Defaults gives each zero field of the struct that cfg points to its
// `envDefault`, and checks `min` and `max`. It makes a Config that was written
// in Go equal to one that was loaded.
func Defaults(cfg any) error {
	options := env.Options{Environment: map[string]string{}, FuncMap: parsers, SetDefaultsForZeroValuesOnly: true}
	if err := env.ParseWithOptions(cfg, options); err != nil {
		return fmt.Errorf("apply default settings: %w", err)
	}
	return checkRanges(cfg)
}

// Names lists the variables that Load reads for cfg.
func Names(cfg any) []string {
	var names []string
	for _, s := range settingsOf(reflect.ValueOf(cfg).Elem()) {
		names = append(names, s.name)
	}
	return names
}

// SecretNames lists the variables, NAME_FILE included, that hold cfg's secrets.
func SecretNames(cfg any) []string {
	var names []string
	for _, s := range settingsOf(reflect.ValueOf(cfg).Elem()) {
		if s.isSecret() {
			names = append(names, s.name, s.name+"_FILE")
		}
	}
	return names
}

var parsers = map[reflect.Type]env.ParserFunc{
	reflect.TypeFor[time.Duration](): func(text string) (any, error) { return ParseDuration(text) },
	reflect.TypeFor[bool]():          parseBool,
	reflect.TypeFor[int](): func(text string) (any, error) {
		n, err := strconv.Atoi(text)
		if err != nil {
			return nil, errors.New("a whole number")
		}
		return n, nil
	},
	reflect.TypeFor[float64](): func(text string) (any, error) {
		n, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
			return nil, errors.New("a number such as 10 or 0.5")
		}
		return n, nil
	},
}

func parseBool(text string) (any, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return nil, errors.New("true or false")
}

// A setting is a struct field with an `env` tag.
type setting struct {
	name  string
	field reflect.StructField
	value reflect.Value
}

func settingsOf(cfg reflect.Value) []setting {
	var settings []setting
	for field, value := range cfg.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("env"), ",")
		switch {
		case !field.IsExported() || name == "-":
		case name != "":
			settings = append(settings, setting{name, field, value})
		case value.Kind() == reflect.Struct:
			settings = append(settings, settingsOf(value)...)
		}
	}
	return settings
}

func (s setting) isList() bool {
	parsesItself := reflect.PointerTo(s.field.Type).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	return s.value.Kind() == reflect.Slice && !parsesItself
}

func (s setting) isSecret() bool {
	t := s.field.Type
	if s.isList() {
		t = t.Elem()
	}
	return t.Implements(reflect.TypeFor[interface{ Reveal() string }]())
}

// lookUp returns the setting's cleaned text, which is empty if it is unset.
func (s setting) lookUp(variables map[string]string) (string, error) {
	value := clean(variables[s.name])
	if path := clean(variables[s.name+"_FILE"]); path != "" && s.isSecret() {
		if value != "" {
			return "", fmt.Errorf("%s and %[1]s_FILE are both set; keep one", s.name)
		}
		content, err := os.ReadFile(path)
		if err != nil {
			expected := "a readable file"
			if inContainer() {
				expected += " that is mounted into this container"
			}
			return "", fmt.Errorf("%w: %w", BadSetting(s.name+"_FILE", path, expected), err)
		}
		// Spaces and quotes stay, so that a file can hold any password.
		value = strings.TrimRight(strings.TrimPrefix(string(content), byteOrderMark), "\r\n")
		if value == "" {
			return "", BadSetting(s.name+"_FILE", path, "a file that is not empty")
		}
	}
	if value == "" || !s.isList() {
		return value, nil
	}
	items := SplitList(value)
	if len(items) == 0 {
		return "", s.refuse(value, "a comma list with at least one item")
	}
	return strings.Join(items, ","), nil
}

// try parses value alone, because env's errors name the Go field and not the variable.
func (s setting) try(value string) error {
	alone := reflect.StructOf([]reflect.StructField{{Name: s.field.Name, Type: s.field.Type, Tag: s.field.Tag}})
	options := env.Options{Environment: map[string]string{s.name: value}, FuncMap: parsers}
	err := env.ParseWithOptions(reflect.New(alone).Interface(), options)
	if failure, ok := errors.AsType[env.ParseError](err); ok {
		return s.refuse(value, failure.Err.Error())
	}
	return err
}

func (s setting) refuse(value, expected string) error {
	if s.isSecret() {
		return BadSetting(s.name, Secret(value), expected)
	}
	return BadSetting(s.name, value, expected)
}

func checkRanges(cfg any) error {
	var problems []error
	for _, s := range settingsOf(reflect.ValueOf(cfg).Elem()) {
		if low, ok := s.bound("min"); ok && s.number() < low {
			problems = append(problems, BadSetting(s.name, s.value.Interface(), "at least "+s.field.Tag.Get("min")))
		}
		if high, ok := s.bound("max"); ok && s.number() > high {
			problems = append(problems, BadSetting(s.name, s.value.Interface(), "at most "+s.field.Tag.Get("max")))
		}
	}
	return errors.Join(problems...)
}

func (s setting) number() float64 {
	return s.value.Convert(reflect.TypeFor[float64]()).Float()
}

// bound reads a tag that is written like a value of the field: `min:"1ms"`.
func (s setting) bound(tag string) (float64, bool) {
	text, ok := s.field.Tag.Lookup(tag)
	if !ok {
		return 0, false
	}
	holder := reflect.New(reflect.StructOf([]reflect.StructField{{Name: "Bound", Type: s.field.Type, Tag: `env:"BOUND"`}}))
	options := env.Options{Environment: map[string]string{"BOUND": text}, FuncMap: parsers}
	if err := env.ParseWithOptions(holder.Interface(), options); err != nil {
		panic(fmt.Sprintf("service: tag %s of %s: %v", tag, s.name, err))
	}
	return setting{value: holder.Elem().Field(0)}.number(), true
}

// SplitList splits text at commas and line ends, cleans each item as Load
// cleans a value, and leaves out the empty ones.
func SplitList(text string) []string {
	items := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '\n' })
	for i, item := range items {
		items[i] = clean(item)
	}
	return slices.DeleteFunc(items, func(item string) bool { return item == "" })
}

// clean undoes what editors and env files add around a value.
func clean(value string) string {
	value = strings.TrimSpace(strings.TrimPrefix(value, byteOrderMark))
	for _, quote := range []string{`"`, `'`} {
		inner, opens := strings.CutPrefix(value, quote)
		inner, closes := strings.CutSuffix(inner, quote)
		if opens && closes && !strings.Contains(inner, quote) {
			return inner
		}
	}
	return value
}
