// Receipts mails a receipt for each order, through a mail service that is sometimes down.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/harelane/harelane/consumer"
	"github.com/harelane/harelane/pkg/service"
)

func main() {
	ctx, stop := service.SignalContext(context.Background())
	defer stop()
	cfg, err := consumer.LoadConfig()
	if err == nil {
		err = consumer.Run(ctx, cfg, sendReceipt)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func sendReceipt(ctx context.Context, m *consumer.Message) error {
	var order struct{ Email, Item string }
	if err := json.Unmarshal(m.Body, &order); err != nil || order.Email == "" {
		return consumer.Permanent(fmt.Errorf("not an order: %.100q", m.Body)) // dead at once
	}
	mail := url.Values{"to": {order.Email}, "text": {"Thank you for buying " + order.Item}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, os.Getenv("MAIL_URL"), strings.NewReader(mail.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Idempotency-Key", m.ID) // A repeat sends no second mail.
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return consumer.Unavailable(err) // retried; many in a row pause the worker
	}
	defer response.Body.Close()
	if response.StatusCode >= 300 {
		return fmt.Errorf("the mail service answered %s", response.Status) // retried
	}
	return nil
}
