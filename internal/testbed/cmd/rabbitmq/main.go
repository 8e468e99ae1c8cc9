// Command rabbitmq starts one RabbitMQ for many test runs to share.
//
//	go run ./internal/testbed/cmd/rabbitmq              print the variable to export; serve until interrupted
//	go run ./internal/testbed/cmd/rabbitmq COMMAND...   run COMMAND with the variable set
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
)

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(command []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := process.Scratch()
	if err != nil {
		return err
	}
	server, err := rabbitmq.Launch(dir, rabbitmq.Options{})
	if err != nil {
		return err
	}
	defer server.Close()

	if len(command) == 0 {
		fmt.Println("export", server.Variable())
		<-ctx.Done()
		return nil
	}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = append(os.Environ(), server.Variable())
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}
