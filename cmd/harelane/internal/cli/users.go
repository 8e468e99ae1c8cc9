package cli

import (
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harelane/harelane/cmd/harelane/internal/management"
	"github.com/harelane/harelane/pkg/service"
)

func usersCommand() *cobra.Command {
	return parent(&cobra.Command{
		Use:   "users",
		Short: "Manage accounts and permissions",
		Long: `Manage accounts, and their permissions in the virtual host RABBIT_VHOST.

Passwords are asked for, or read from standard input; they are never arguments.`,
		Example: `  harelane users list
  harelane users add shop --write '^(amq\.default|orders)$'
  harelane users add ada --tags administrator < password.txt`,
	}, usersList(), usersAdd(), usersPassword(), usersTags(), usersGrant(), usersRevoke(), usersDelete())
}

func usersList() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "list",
		Short:             "List users with their tags and permissions",
		Example:           "  harelane users list --json",
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = managing(func(_ *cobra.Command, api *management.Client, _ []string) error {
		users, err := api.Users()
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(os.Stdout, users)
		}
		rows := [][]string{{"USER", "TAGS", "VHOST", "CONFIGURE", "WRITE", "READ"}}
		for _, user := range users {
			tags := strings.Join(user.Tags, ",")
			if len(user.Permissions) == 0 {
				rows = append(rows, []string{user.Name, tags, "(none)", "", "", ""})
			}
			for _, vhost := range slices.Sorted(maps.Keys(user.Permissions)) {
				may := user.Permissions[vhost]
				rows = append(rows, []string{user.Name, tags, vhost, may.Configure, may.Write, may.Read})
			}
		}
		return printTable(rows)
	})
	return cmd
}

// onUser makes a command that changes the user named by its first argument.
func onUser(use, short, example, report string, change func(*cobra.Command, *management.Client, []string) error) *cobra.Command {
	return &cobra.Command{
		Use:               use,
		Short:             short,
		Example:           "  harelane users " + example,
		Args:              arguments(1, 1),
		ValidArgsFunction: completing(userNames),
		RunE: managing(func(cmd *cobra.Command, api *management.Client, args []string) error {
			if err := change(cmd, api, args); err != nil {
				return err
			}
			fmt.Printf(report+"\n", args[0])
			return nil
		}),
	}
}

func userNames(api *management.Client) (names []string, err error) {
	users, err := api.Users()
	for _, user := range users {
		names = append(names, user.Name)
	}
	return names, err
}

// permissionFlags returns a reader of the flags. With none of them, all is allowed.
func permissionFlags(cmd *cobra.Command) func() management.Permissions {
	var may management.Permissions
	flags := cmd.Flags()
	flags.StringVar(&may.Configure, "configure", "", "`regexp` of the names that the user may declare and delete")
	flags.StringVar(&may.Write, "write", "", "`regexp` of the exchanges that the user may publish to")
	flags.StringVar(&may.Read, "read", "", "`regexp` of the queues that the user may consume")
	cmd.Long = cmd.Short + `.

With none of --configure, --write and --read, the user may do everything in the
virtual host RABBIT_VHOST. With any of them, what is left out is forbidden.`
	return func() management.Permissions {
		if slices.ContainsFunc([]string{"configure", "write", "read"}, flags.Changed) {
			return may
		}
		return management.Permissions{Configure: ".*", Write: ".*", Read: ".*"}
	}
}

func usersAdd() *cobra.Command {
	var tags string
	var permissions func() management.Permissions
	cmd := onUser("add NAME", "Create a user", "add ada --tags administrator", "Added user %q.",
		func(cmd *cobra.Command, api *management.Client, args []string) error {
			password, err := readPassword(cmd.Context())
			if err != nil {
				return err
			}
			if err := api.AddUser(args[0], password, service.SplitList(tags)); err != nil {
				return err
			}
			if err := api.Grant(args[0], permissions()); err != nil {
				return fmt.Errorf("the user was added, but still needs `harelane users grant`: %w", err)
			}
			return nil
		})
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.Flags().StringVar(&tags, "tags", "", "comma `list` of management, policymaker, monitoring, administrator")
	permissions = permissionFlags(cmd)
	return cmd
}

func usersPassword() *cobra.Command {
	return onUser("password NAME", "Change a user's password", "password ada < password.txt", "Changed the password of %q.",
		func(cmd *cobra.Command, api *management.Client, args []string) error {
			password, err := readPassword(cmd.Context())
			if err != nil {
				return err
			}
			return api.SetPassword(args[0], password)
		})
}

func usersTags() *cobra.Command {
	cmd := onUser("tags NAME [TAG…]", "Replace a user's tags", "tags ada monitoring", "Set the tags of %q.",
		func(_ *cobra.Command, api *management.Client, args []string) error {
			return api.SetTags(args[0], service.SplitList(strings.Join(args[1:], ",")))
		})
	cmd.Args = arguments(1, math.MaxInt)
	return cmd
}

func usersGrant() *cobra.Command {
	var permissions func() management.Permissions
	cmd := onUser("grant NAME", "Replace a user's permissions", "grant auditor --read '.*'", "Set the permissions of %q.",
		func(_ *cobra.Command, api *management.Client, args []string) error {
			return api.Grant(args[0], permissions())
		})
	permissions = permissionFlags(cmd)
	return cmd
}

func usersRevoke() *cobra.Command {
	return onUser("revoke NAME", "Shut a user out of the virtual host", "revoke ada", "Revoked the permissions of %q.",
		func(_ *cobra.Command, api *management.Client, args []string) error { return api.Revoke(args[0]) })
}

func usersDelete() *cobra.Command {
	var ask func(question string) error
	cmd := onUser("delete NAME", "Delete a user and end their connections", "delete ada --yes", "Deleted user %q.",
		func(_ *cobra.Command, api *management.Client, args []string) error {
			if err := ask(fmt.Sprintf("Delete user %q and end their connections?", args[0])); err != nil {
				return err
			}
			return api.DeleteUser(args[0])
		})
	ask = yesFlag(cmd)
	return cmd
}
