package consumer_test

import (
	"testing"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/worker/internal/consumer"
	"github.com/glovebox/glovebox/worker/workertest"
)

func TestNew_KeepsOperatorSettingsOfConsumer(t *testing.T) {
	client := workertest.StartQueue(t)
	store := openStore(t, client)
	registerProfile := func(aliases ...string) {
		testutil.Must(consumer.New(t.Context(), store, []*profiles.Profile{{Name: "python", Aliases: aliases}}, 1))
	}
	registerProfile()
	config := testutil.Must(store.ListConsumers(t.Context()))[0].Config
	config.Description, config.Metadata["team"] = "edited", "platform"
	testutil.Must(store.Jobs.UpdateConsumer(t.Context(), config))

	countWrites := workertest.CountMessages(t, client, "$JS.API.CONSUMER.CREATE.>")
	registerProfile()
	testutil.AssertEqual(t, countWrites(), 0)
	registerProfile("py")
	actual := testutil.Must(store.ListConsumers(t.Context()))[0].Config
	testutil.AssertEqual(t, actual.Description, "edited")
	testutil.AssertEqual(t, actual.Metadata["team"], "platform")
	testutil.AssertEqual(t, actual.Metadata[jobstore.MetadataAliases], "py")
}
