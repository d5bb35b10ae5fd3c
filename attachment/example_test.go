package attachment_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/glovebox/glovebox/attachment"
	"github.com/glovebox/glovebox/queue"
)

func ExampleParse() {
	ctx := context.Background()
	client, err := queue.Connect(ctx, queue.Config{URL: "nats://127.0.0.1:4222"})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	data, err := os.ReadFile("contract.pdf")
	if err != nil {
		log.Fatal(err)
	}
	doc, err := attachment.Parse(ctx, client, "contract.pdf", data)
	if err != nil {
		log.Fatal(err)
	}
	if doc.Status != attachment.OK {
		log.Fatalf("%s: %s", doc.Status, doc.Message)
	}
	fmt.Println(doc.Text)
}
