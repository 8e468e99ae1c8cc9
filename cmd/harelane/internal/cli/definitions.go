package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/harelane/harelane/cmd/harelane/internal/management"
)

func definitionsCommand() *cobra.Command {
	return parent(&cobra.Command{
		Use:   "definitions",
		Short: "Export or import users and topology",
		Long: `Export or import users, virtual hosts, permissions, policies, exchanges, queues
and bindings, as RabbitMQ's definitions.json. Messages are no part of it.`,
		Example: `  harelane definitions export definitions.json
  RABBIT_HOST=staging harelane definitions import definitions.json`,
	}, definitionsExport(), definitionsImport())
}

func definitionsExport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write the definitions to a file, or to standard output",
		Long: `Write the definitions to a file, or to standard output. They hold password
hashes, so the file is readable by its owner only.`,
		Example: "  harelane definitions export definitions.json",
		Args:    arguments(0, 1),
	}
	vhost := cmd.Flags().String("vhost", "", "export the topology of this virtual `host` alone")
	cmd.RunE = managing(func(_ *cobra.Command, api *management.Client, args []string) error {
		definitions, err := api.Export(*vhost)
		if err != nil {
			return err
		}
		if len(args) == 0 || args[0] == "-" {
			return printJSON(os.Stdout, definitions)
		}
		if err := replaceFile(args[0], definitions); err != nil {
			return fmt.Errorf("write %s: %w", args[0], err)
		}
		fmt.Printf("Exported %s.\n", definitions.Summary())
		return nil
	})
	return cmd
}

// replaceFile leaves an earlier export whole if this one cannot be written.
func replaceFile(path string, definitions management.Definitions) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a regular file; leave its name out to write to standard output")
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".definitions-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(printJSON(file, definitions), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func definitionsImport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Add the definitions in a file; - is standard input",
		Long: `Add the definitions in a file; - is standard input. Nothing is deleted. Users,
permissions and policies of the same name are replaced.`,
		Example: "  harelane definitions import definitions.json",
		Args:    arguments(1, 1),
	}
	vhost := cmd.Flags().String("vhost", "", "import one virtual host's export into this `host`")
	cmd.RunE = managing(func(cmd *cobra.Command, api *management.Client, args []string) error {
		file, err := openInput(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		definitions, err := interruptible(cmd.Context(), func() (management.Definitions, error) {
			return management.ReadDefinitions(file)
		})
		if err != nil {
			return fmt.Errorf("%s: %w", file.Name(), err)
		}
		if err := api.Import(definitions, *vhost); err != nil {
			return err
		}
		fmt.Printf("Imported %s.\n", definitions.Summary())
		return nil
	})
	return cmd
}
