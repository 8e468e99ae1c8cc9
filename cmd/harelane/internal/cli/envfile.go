package cli

import (
	"errors"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/harelane/harelane/pkg/batch"
	"github.com/harelane/harelane/pkg/service"
)

// envFileAdvice is for whoever expects .env to be read. Reading it would be unsafe:
// it may be another program's, with a WEBHOOK_URL that must not get the jobs.
const envFileAdvice = "only Docker Compose reads .env; to use its settings here, export them in your shell"

// assignment finds the name in a line of a .env file that gives a value.
var assignment = regexp.MustCompile(`(?:^|[\r\n])[\x{feff}\s]*(?:export\s+)?([A-Z_]+)[ \t]*[=:][ \t]*["']?[^\s"']`)

// onlyInEnvFile returns those of settings that have a value in .env, and are not in the environment.
func onlyInEnvFile(settings []string) (unread []string) {
	file, err := os.Open(".env")
	if err != nil {
		return nil // usually there is none
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(batch.Decode(file), 1<<20))
	for _, match := range assignment.FindAllStringSubmatch(string(content), -1) {
		name := match[1]
		if !slices.Contains(settings, name) {
			name = strings.TrimSuffix(name, "_FILE")
		}
		_, set := os.LookupEnv(name)
		_, setAsFile := os.LookupEnv(name + "_FILE")
		if !set && !setAsFile && slices.Contains(settings, name) && !slices.Contains(unread, name) {
			unread = append(unread, name)
		}
	}
	return unread
}

// checkEnvFile warns a service's user, and stops a consumer whose log handler would use a webhook's jobs up.
func checkEnvFile(settings []string, hasCommand bool, log *zap.Logger) error {
	unread := onlyInEnvFile(settings)
	if slices.Contains(unread, "WEBHOOK_URL") && !hasCommand {
		return errors.New("WEBHOOK_URL is in .env, which only Docker Compose reads: export it in your shell, " +
			"or to only print the jobs, set it empty with WEBHOOK_URL=")
	}
	if len(unread) > 0 {
		log.Warn(envFileAdvice, zap.Strings("ignored", unread))
	}
	return nil
}

// loadNoting is service.Load for the commands that have no log.
func loadNoting(cfg any) error {
	if unread := onlyInEnvFile(service.Names(cfg)); len(unread) > 0 {
		note("Ignoring %s: %s.", strings.Join(unread, ", "), envFileAdvice)
	}
	return service.Load(cfg)
}
