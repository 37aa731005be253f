package storage_test

import (
	"fmt"
	"strings"
	"testing"

	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/datasettest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/storage"
)

func TestSetUpgradesOnlyAsFarAsNeeded(t *testing.T) {
	d := datasettest.On(t, blobtest.NewMemory())
	d.Upsert(storage.Settings{}, `[1,"a"]`)
	for _, c := range []struct {
		options            storage.SetOptions
		protocol, shutsOut string
		mode               storage.WriteMode
	}{
		{
			storage.SetOptions{
				Key: []string{"V"}, Settings: storage.Settings{Compression: "zstd", TargetFileSize: 1 << 20},
			}, "1/2", "", storage.Rewrite,
		},
		{storage.SetOptions{Settings: storage.Settings{ChangeFeed: new(true)}}, "1/4", "no reader", storage.Rewrite},
		{
			storage.SetOptions{Enable: []string{"in-commit-timestamp"}}, "1/7", "writers without inCommitTimestamp",
			storage.Rewrite,
		},
		{
			storage.SetOptions{
				Enable: []string{"timestamp_ntz", "deletionVectors"},
			}, "3/7", "readers without timestampNtz", storage.Rewrite,
		},
		{
			storage.SetOptions{
				Settings: storage.Settings{WriteMode: storage.DeletionVectors},
			}, "3/7", "", storage.DeletionVectors,
		},
		{storage.SetOptions{Settings: storage.Settings{WriteMode: storage.Rewrite}}, "3/7", "", storage.Rewrite},
	} {
		result := must.Get(d.Set(t.Context(), c.options))
		info := must.Get(d.Info(t.Context(), storage.At{}))
		protocol := fmt.Sprintf("%d/%d", info.Protocol.MinReaderVersion, info.Protocol.MinWriterVersion)
		if !result.Committed || protocol != c.protocol || info.WriteMode != c.mode || info.Key[0] != "v" ||
			info.Compression != "zstd" ||
			!strings.Contains(result.ShutsOut, c.shutsOut) || (result.ShutsOut == "") != (c.shutsOut == "") {
			t.Errorf("%+v gave %+v and %+v", c, result, info)
		}
		if again := must.Get(d.Set(t.Context(), c.options)); again.Committed || again.Version != result.Version {
			t.Errorf("%+v again gave %+v", c, again)
		}
	}
	d.Check(`[1,"a"]`)
}

func TestSetRefusals(t *testing.T) {
	d := datasettest.On(t, blobtest.NewMemory())
	d.Upsert(storage.Settings{}, `[1,"a"]`)
	for says, options := range map[string]storage.SetOptions{
		`mean "id"`:           {Key: []string{"idd"}},
		`mean "timestampNtz"`: {Enable: []string{"timestampNz"}},
		`mean "rewrite"`:      {Settings: storage.Settings{WriteMode: "rewrit"}},
		"--partition-by":      {Settings: storage.Settings{PartitionBy: []string{"v"}}},
	} {
		_, err := d.Set(t.Context(), options)
		must.Fail(t, err, errs.Usage, says)
	}
	_, err := d.Set(t.Context(), storage.SetOptions{Enable: []string{"rowTracking"}})
	must.Fail(t, err, errs.Unsupported, "rowTracking")
}
