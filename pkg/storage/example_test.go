package storage_test

import (
	"context"
	"fmt"
	"log"

	"mergeinsert/pkg/storage"
)

func ExampleDataset_Scan() {
	ctx := context.Background()
	dataset, err := storage.Open(ctx, "../../testdata/golden/v1/rewrite", storage.Options{})
	if err != nil {
		log.Fatal(err)
	}
	rows, err := dataset.Scan(ctx, storage.ScanOptions{
		At: storage.At{Version: new(int64(0))}, Columns: []string{"id", "region"}, Where: "total < 3",
	})
	if err != nil {
		log.Fatal(err)
	}
	defer rows.Release()
	for rows.Next() {
		fmt.Println(rows.RecordBatch().Columns())
	}
	if err := rows.Err(); err != nil {
		log.Fatal(err)
	}
	// Output: [[1 2] ["north" "north"]]
}

func ExampleDataset_Info() {
	ctx := context.Background()
	dataset, err := storage.Open(ctx, "../../testdata/golden/v1/vectors", storage.Options{})
	if err != nil {
		log.Fatal(err)
	}
	info, err := dataset.Info(ctx, storage.At{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("version", info.Version, "rows", info.Rows, "key", info.Key, info.WriteMode)
	// Output: version 2 rows 20 key [id] deletion-vectors
}
