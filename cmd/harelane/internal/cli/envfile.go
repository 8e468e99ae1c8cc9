package cli

import (
	"errors"
	"os"
	"regexp"
	"slices"

	"go.uber.org/zap"
)

// assignment finds the name in a line of a .env file that gives a value.
var assignment = regexp.MustCompile(`(?m)^[\x{feff} \t]*(?:export +)?([A-Z_]+) *= *["']?[^\s"']`)

// checkEnvFile tells whoever expects .env to be read that it is not. Reading it would be
// unsafe: it may be another program's, with a WEBHOOK_URL that must not get the jobs.
func checkEnvFile(settings []string, hasCommand bool, log *zap.Logger) error {
	content, _ := os.ReadFile(".env") // usually there is none
	var unread []string
	for _, match := range assignment.FindAllStringSubmatch(string(content), -1) {
		if _, set := os.LookupEnv(match[1]); !set && slices.Contains(settings, match[1]) {
			unread = append(unread, match[1])
		}
	}
	if slices.Contains(unread, "WEBHOOK_URL") && !hasCommand { // The log handler would use the jobs up.
		return errors.New("WEBHOOK_URL is in .env, which only Docker Compose reads: export it in your shell, " +
			"or to only print the jobs, set it empty with WEBHOOK_URL=")
	}
	if len(unread) > 0 {
		log.Warn("only Docker Compose reads .env; to use its settings here, export them in your shell", zap.Strings("ignored", unread))
	}
	return nil
}
