package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

//go:embed wrk.lua
var wrkScript []byte

type wrkResult struct {
	requests     int64
	elapsed, p99 time.Duration
	overhead     time.Duration // of starting wrk, before its first request
}

// wrk posts for the stage's duration, rounded up to seconds. Any failed request is an error.
func (s *stage) wrk(ctx context.Context, url string, p post) (wrkResult, error) {
	began := time.Now()
	size := cmp.Or(p.size, bodySize)
	body := lines(1, size)[:size]
	if p.batch > 0 {
		body = lines(p.batch, size)
	}
	script, bodyFile := filepath.Join(s.dir, "wrk.lua"), filepath.Join(s.dir, "body")
	if err := errors.Join(os.WriteFile(script, wrkScript, 0o600), os.WriteFile(bodyFile, body, 0o600)); err != nil {
		return wrkResult{}, err
	}

	env := []string{"BODY_FILE=" + bodyFile, "KEYED=" + strconv.FormatBool(p.keyed)}
	args := []string{
		"-t1", "-c", strconv.Itoa(p.connections), "-d", fmt.Sprint(math.Ceil(s.duration.Seconds())),
		"--timeout", "30s", "-s", script, "-H", "Content-Type: text/plain",
	}
	if p.apiKeys > 0 {
		args = append(args, "-H", "Authorization: Bearer "+apiKey(p.apiKeys))
	}
	said, err := output(ctx, s.command(env, "wrk", append(args, url)...))
	if err != nil {
		return wrkResult{}, err
	}

	var result wrkResult
	var failed int64
	_, figures, _ := strings.Cut(said, "figures:")
	if _, err := fmt.Sscan(figures, &result.requests, &result.elapsed, &result.p99, &failed); err != nil || failed > 0 {
		return wrkResult{}, fmt.Errorf("not every request succeeded:\n%s", said)
	}
	result.overhead = time.Since(began) - result.elapsed
	return result, nil
}
