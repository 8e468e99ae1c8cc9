// Package cli is harelane's command line: arguments, help, output and exit
// status. The work itself is done by the services and by the sibling packages.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/pprof"
	"strings"

	"github.com/spf13/cobra"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// A usageError is a mistake in the command line that only its command can see.
type usageError struct{ error }

// Run executes one command line, and returns its exit status.
func Run(ctx context.Context, version string, args []string) int {
	root := newRoot(version)
	root.SetArgs(args)

	profile := root.PersistentFlags().String("cpu-profile", "", "write a CPU profile to this `file`")
	understood := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
			return err
		}
		understood = true
		return startProfile(*profile)
	}
	defer pprof.StopCPUProfile()

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "harelane:", strings.TrimSpace(err.Error()))
	if understood && !errors.As(err, new(usageError)) {
		return exitFailure
	}
	fmt.Fprintf(os.Stderr, "See `%s --help`.\n", cmd.CommandPath())
	return exitUsage
}

func newRoot(version string) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "harelane",
		Short: "POST a job over HTTP and it gets done, whatever crashes",
		Long: `POST a job over HTTP and it gets done, whatever crashes.

Settings come from the environment. RABBIT_HOST, RABBIT_PORT, RABBIT_USER,
RABBIT_PASSWORD and RABBIT_VHOST, or RABBIT_URL, choose the broker: the bundled
one or RabbitMQ.`,
		Example: `  harelane up
  curl -d hello localhost:8080/publish
  harelane queues`,
		Version:       cmp.Or(version, builtVersion()),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("harelane {{.Version}}\n")

	add := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	add("Services:", upCommand(root.Version), brokerCommand(root.Version), publisherCommand(), consumerCommand(), healthCommand())
	add("Messages:", publishCommand(), queuesCommand(), deadCommand())
	add("Administration:", usersCommand(), definitionsCommand(), migrateCommand(), salvageCommand())
	return root
}

func builtVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "devel"
}

func startProfile(path string) error {
	if path == "" {
		return nil
	}
	file, err := os.Create(path) // stays open until the process ends
	if err != nil {
		return fmt.Errorf("--cpu-profile: %w", err)
	}
	return pprof.StartCPUProfile(file)
}

// parent makes cmd a set of subcommands, in which a mistyped name is an error.
func parent(cmd *cobra.Command, children ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(children...)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		var names []string
		for _, child := range children {
			names = append(names, child.Name())
		}
		return fmt.Errorf("unknown command %q; expected one of: %s", args[0], strings.Join(names, ", "))
	}
	if cmd.RunE == nil {
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	return cmd
}

// arguments accepts from least to most arguments, and otherwise shows the command's form.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return errors.New("an argument is missing; expected: " + cmd.UseLine())
		case len(args) > most:
			return errors.New("too many arguments; quote one that holds spaces. Expected: " + cmd.UseLine())
		}
		return nil
	}
}
