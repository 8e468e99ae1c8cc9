package cli

import "github.com/spf13/cobra"

func jsonFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print JSON")
}

// yesFlag returns a function that asks before a destructive step, unless --yes was given.
func yesFlag(cmd *cobra.Command) func(question string) error {
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask first")
	return func(question string) error {
		if *yes {
			return nil
		}
		return confirm(cmd.Context(), question)
	}
}
