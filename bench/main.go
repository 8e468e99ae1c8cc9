// Command bench measures Harelane beside RabbitMQ, and beside an HTTP handler
// that does nothing. It needs Linux, wrk, and the RabbitMQ of "make tools".
//
//	go run ./bench                          # the main path, against its targets
//	go run ./bench -suite wide -rounds 1    # every feature, small and large
//	go run ./bench -rows batch -on bundled -profiles /tmp/profiles
//
// Every service is a process of its own, with default settings. A measurement
// counts only if every message was consumed. The tables, in Markdown, go to
// standard output, and progress goes to standard error.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/harelane/harelane/pkg/service"
)

type options struct {
	suite, rows, on string
	rounds          int
	duration        time.Duration
	dir             string
	profiles, chart string
	bento           string
	list            bool
}

func main() {
	var o options
	flag.StringVar(&o.suite, "suite", "main", "main, wide or all")
	flag.StringVar(&o.rows, "rows", "", "run only the rows whose names match this `regexp`")
	flag.StringVar(&o.on, "on", "bundled,rabbitmq", "the `brokers` to measure")
	flag.IntVar(&o.rounds, "rounds", 3, "measurements of each row, of which the median counts")
	flag.DurationVar(&o.duration, "duration", 0, "length of one measurement (default 3s in main, 2s in wide)")
	flag.StringVar(&o.dir, "dir", "", "`folder` on the disk to measure (default: the temporary one)")
	flag.StringVar(&o.profiles, "profiles", "", "write each service's CPU profile into this `folder`")
	flag.StringVar(&o.chart, "chart", "", "draw the main suite's results into this SVG `file`")
	flag.StringVar(&o.bento, "bento", "", "also measure this Bento `binary` as the gateway on RabbitMQ")
	flag.BoolVar(&o.list, "list", false, "name the rows, and run nothing")
	flag.Parse()
	log.SetFlags(0)

	ctx, stop := service.SignalContext(context.Background())
	var err error
	if role := os.Getenv(roleVariable); role != "" {
		err = playRole(ctx, role)
	} else {
		err = run(ctx, o)
	}
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(ctx context.Context, o options) error {
	rows, brokers, err := o.selection()
	if err != nil {
		return err
	}
	if o.list {
		for _, r := range rows {
			fmt.Println(r.name)
		}
		return nil
	}
	rig, err := newRig(o, slices.Contains(brokers, rabbitMQ))
	if err != nil {
		return err
	}
	defer rig.close()
	machine, err := describeMachine(rig.dir)
	if err != nil {
		return err
	}

	results := results{}
	var failures []error
	for round := range o.rounds {
		for _, r := range rows {
			for _, on := range r.contenders(brokers) {
				began := time.Now()
				s, err := rig.measure(ctx, r, on)
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				if err != nil {
					log.Printf("round %d  %-38s %-10s FAILED: %v", round+1, r.name, on, err)
					failures = append(failures, fmt.Errorf("%s on %s: %w", r.name, on, err))
					continue
				}
				log.Printf("round %d  %-38s %-10s %11s/s  (%.1fs)", round+1, r.name, on, number(s.rate()), time.Since(began).Seconds())
				results[entry{r.name, on}] = append(results[entry{r.name, on}], s)
			}
		}
		slices.Reverse(brokers) // so that neither always runs in the other's wake
	}

	fmt.Printf("%s Medians of %d rounds.\n", machine, o.rounds)
	results.print(os.Stdout, rows)
	if o.chart != "" {
		failures = append(failures, os.WriteFile(o.chart, []byte(results.chart()), 0o644)) //nolint:gosec // A public picture.
	}
	return errors.Join(failures...)
}

func (o options) selection() ([]row, []contender, error) {
	suites := map[string][]row{"main": mainSuite, "wide": wideSuite(), "all": slices.Concat(mainSuite, wideSuite())}
	suite, ok := suites[o.suite]
	if !ok {
		return nil, nil, fmt.Errorf("-suite is %q; expected main, wide or all", o.suite)
	}
	pattern, err := regexp.Compile("(?i)" + o.rows)
	if err != nil {
		return nil, nil, fmt.Errorf("-rows: %w", err)
	}
	rows := slices.DeleteFunc(slices.Clone(suite), func(r row) bool {
		return !pattern.MatchString(r.name) || r.name == bento64 && o.bento == ""
	})
	if len(rows) == 0 {
		return nil, nil, fmt.Errorf("no row of suite %s matches %q; -list names them", o.suite, o.rows)
	}
	if o.rounds < 1 || o.duration < 0 {
		return nil, nil, errors.New("-rounds and -duration must be positive")
	}

	var brokers []contender
	for _, name := range service.SplitList(o.on) {
		switch strings.ToLower(name) {
		case "bundled":
			brokers = append(brokers, bundled)
		case "rabbitmq":
			brokers = append(brokers, rabbitMQ)
		default:
			return nil, nil, fmt.Errorf("-on has %q; expected bundled, rabbitmq or both", name)
		}
	}
	return withBaseline(rows), brokers, nil
}
