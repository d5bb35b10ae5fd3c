package queue_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
)

// With a caller-chosen ID, Submit is idempotent, so this program can safely be run again after a crash.
func ExampleClient_Submit() {
	ctx := context.Background()
	client, err := queue.Connect(ctx, queue.Config{URL: "nats://127.0.0.1:4222"})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	id, err := client.Submit(ctx, job.Job{
		ID: "submission/4711", Profile: "python",
		Files: job.Files{"main.py": job.Bytes("print(6 * 7)")},
	})
	if errors.Is(err, queue.ErrFull) {
		log.Fatal("the queue is full; retry later")
	} else if err != nil {
		log.Fatal(err)
	}
	result, err := client.Wait(ctx, id)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s: %s", result.Status, result.Stdout)
}
