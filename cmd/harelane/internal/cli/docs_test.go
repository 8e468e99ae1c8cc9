package cli

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v4"

	"github.com/harelane/harelane/broker"
	"github.com/harelane/harelane/consumer"
	"github.com/harelane/harelane/pkg/service"
	"github.com/harelane/harelane/publisher"
)

func projectFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("../../../..", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

type setting struct {
	name, fallback string
	secret         bool
}

func settingsIn(configs ...any) (settings []setting) {
	for _, config := range configs {
		for field := range reflect.TypeOf(config).Fields() {
			switch name := field.Tag.Get("env"); {
			case name == "" && field.Type.Kind() == reflect.Struct:
				settings = append(settings, settingsIn(reflect.Zero(field.Type).Interface())...)
			case name != "" && name != "-":
				secret := field.Type == reflect.TypeFor[service.Secret]() || field.Type == reflect.TypeFor[[]service.Secret]()
				settings = append(settings, setting{name, field.Tag.Get("envDefault"), secret})
			}
		}
	}
	return settings
}

var serviceSettings = map[string][]setting{
	"broker":    settingsIn(broker.Config{}, service.Log{}),
	"publisher": settingsIn(publisher.Config{}, service.Log{}),
	"consumer":  settingsIn(consumer.Config{}, service.Log{}),
}

func TestSettingsPageMatchesTheCode(t *testing.T) {
	tables, _, _ := strings.Cut(projectFile(t, "docs/settings.md"), "## Compose")
	documented := map[string]setting{}
	// A default in backticks is literal; words describe what an unset value does.
	row := regexp.MustCompile("(?m)^\\| `([A-Z_]+)` \\| (?:`([^`]+)` |[^`|]*)\\| (Secret)?")
	for _, cells := range row.FindAllStringSubmatch(tables, -1) {
		documented[cells[1]] = setting{cells[1], cells[2], cells[3] != ""}
	}

	all := settingsIn(clientSettings{}, publishSettings{}, migrateSettings{}, healthSettings{}, stopSettings{})
	for _, settings := range serviceSettings {
		all = append(all, settings...)
	}
	read := map[string]bool{}
	for _, s := range all {
		read[s.name] = true
		if documented[s.name] != s {
			t.Errorf("the code has %+v, and the page %+v", s, documented[s.name])
		}
	}
	for name := range documented {
		if !read[name] {
			t.Errorf("the page has %s, which nothing reads", name)
		}
	}
}

func TestComposeHandsEachServiceItsSettings(t *testing.T) {
	text := projectFile(t, "docker-compose.yml")
	var compose struct {
		Services map[string]struct{ Environment map[string]*string }
	}
	if err := yaml.Unmarshal([]byte(text), &compose); err != nil {
		t.Fatal(err)
	}
	// The image fixes these. TLS is for the publisher alone, since the others are reached within the machine.
	fixed := regexp.MustCompile(`^\w+ \w+_(ADDR|DIR)$|^(broker|consumer) TLS_`)
	for name, settings := range serviceSettings {
		for _, s := range settings {
			variables := []string{s.name}
			if s.secret {
				variables = append(variables, s.name+"_FILE")
			}
			for _, variable := range variables {
				value, listed := compose.Services[name].Environment[variable]
				passed := listed && (value == nil || strings.Contains(*value, "${"+variable))
				if !passed && !fixed.MatchString(name+" "+variable) {
					t.Errorf("%s does not reach the %s from the shell", variable, name)
				}
			}
		}
	}

	page := projectFile(t, "docs/settings.md")
	for _, variable := range regexp.MustCompile(`\$\{([A-Z_]+)`).FindAllStringSubmatch(text, -1) {
		if !strings.Contains(page, "\n| `"+variable[1]+"` |") {
			t.Errorf("Compose reads %s, which the page lacks", variable[1])
		}
	}
}

// exampleLine finds the arguments of harelane in a line of shell.
var exampleLine = regexp.MustCompile(`(?m)^(?: +|)(?:[^\n` + "`" + `]*(?:=\S+|\||\$|exec publisher) )?harelane ([^<>|#\n]+)`)

func TestExamplesInHelpAndManualAreValidCommandLines(t *testing.T) {
	manual := projectFile(t, "docs/cli.md")
	examples := manual
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if cmd.Example == "" {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		if !strings.Contains(manual, strings.TrimPrefix(cmd.CommandPath(), "harelane ")) {
			t.Errorf("the manual lacks %s", cmd.CommandPath())
		}
		examples += "\n" + cmd.Example
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(newRoot(""))

	lines := exampleLine.FindAllStringSubmatch(examples, -1)
	if len(lines) < 50 {
		t.Fatalf("found only %d examples", len(lines))
	}
	for _, line := range lines {
		cmd, args, err := newRoot("").Find(regexp.MustCompile(`'[^']*'|\S+`).FindAllString(line[1], -1))
		if err == nil {
			err = cmd.ParseFlags(args)
		}
		if err == nil {
			err = cmd.ValidateArgs(cmd.Flags().Args())
		}
		if err != nil {
			t.Errorf("harelane %s: %v", line[1], err)
		}
	}
}
