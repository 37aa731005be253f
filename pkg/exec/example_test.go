package exec_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// Any array.RecordReader is a source. The first merge creates the dataset.
func ExampleMerge() {
	ctx := context.Background()
	directory, _ := os.MkdirTemp("", "cities")
	defer func() { _ = os.RemoveAll(directory) }()

	schema := arrow.NewSchema([]arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int64},
		{Name: "city", Type: arrow.BinaryTypes.String}}, nil)
	rows := array.NewJSONReader(strings.NewReader(`{"id": 1, "city": "Oslo"} {"id": 2, "city": "Lima"}`), schema)
	defer rows.Release()

	dataset, err := storage.Open(ctx, directory, storage.Options{})
	if err != nil {
		log.Fatal(err)
	}
	result, err := exec.Merge(ctx, dataset, plan.Request{Source: plan.Source{Reader: rows}, On: []string{"id"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("version", result.Version, "inserted", result.Inserted)
	// Output: version 0 inserted 2
}

// A dry run of a conditional merge of files, with one sample of its changes.
func ExampleAnalyze() {
	ctx := context.Background()
	directory, _ := os.MkdirTemp("", "orders")
	defer func() { _ = os.RemoveAll(directory) }()
	dataset, err := storage.Open(ctx, directory, storage.Options{})
	if err != nil {
		log.Fatal(err)
	}
	first := plan.Request{Source: plan.Source{Paths: []string{"../../testdata/orders.parquet"}}, On: []string{"id"}}
	if _, err := exec.Merge(ctx, dataset, first); err != nil {
		log.Fatal(err)
	}

	analysis, err := exec.Analyze(ctx, dataset, plan.Request{
		Source:      plan.Source{Paths: []string{"../../testdata/updates.csv"}},
		WhenMatched: []plan.Clause{{Action: plan.Update, If: "source.ts > target.ts"}},
	}, 1)
	if err != nil {
		log.Fatal(err)
	}
	sample := analysis.Samples[0]
	fmt.Println("would update", analysis.Result.Updated, "and insert", analysis.Result.Inserted)
	fmt.Println(sample.Key, sample.Columns[0].Name, *sample.Columns[0].Old, "->", *sample.Columns[0].New)
	// Output:
	// would update 2 and insert 1
	// id=2 status paid -> shipped
}
