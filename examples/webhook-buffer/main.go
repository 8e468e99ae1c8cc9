// Webhook-buffer handles Stripe's webhooks from a queue, however long they waited there.
//
// Stripe signs the time of sending, and a receiver must refuse an old signature.
// Here "old" is measured against the time at which the publisher received it.
package main

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/harelane/harelane/consumer"
	"github.com/harelane/harelane/pkg/service"
)

const tolerance = 5 * time.Minute

func main() {
	secret := os.Getenv("STRIPE_WEBHOOK_SECRET")
	if secret == "" {
		log.Fatal("set STRIPE_WEBHOOK_SECRET to the endpoint's signing secret")
	}
	cfg, err := consumer.LoadConfig()
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := service.SignalContext(context.Background())
	defer stop()
	err = consumer.Run(ctx, cfg, func(_ context.Context, m *consumer.Message) error {
		if err := verify(m, secret); err != nil {
			return consumer.Permanent(err)
		}
		fmt.Printf("genuine event: %q\n", m.Body) // Your own work goes here.
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
}

// verify checks a header of the form "t=1700000000,v1=HEX,v1=HEX".
func verify(m *consumer.Message, secret string) error {
	fields := map[string][]string{}
	for field := range strings.SplitSeq(m.Header("Stripe-Signature"), ",") {
		name, value, _ := strings.Cut(field, "=")
		fields[name] = append(fields[name], value)
	}
	sentAt, err := strconv.ParseInt(strings.Join(fields["t"], ","), 10, 64)
	if err != nil {
		return errors.New("no time in Stripe-Signature")
	}
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "%d.%s", sentAt, m.Body)
	want := []byte(hex.EncodeToString(mac.Sum(nil)))
	if !slices.ContainsFunc(fields["v1"], func(got string) bool { return hmac.Equal([]byte(got), want) }) {
		return errors.New("wrong signature")
	}
	if m.ReceivedAt.Sub(time.Unix(sentAt, 0)).Abs() > tolerance {
		return errors.New("the signature was stale when it was received")
	}
	return nil
}
