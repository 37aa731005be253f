version: "2"

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - misspell
    - unconvert
  settings:
    # Imports point one way: cmd -> exec -> plan -> storage -> memlimit.
    depguard:
      rules:
        memlimit:
          files: ["**/pkg/memlimit/*.go", "**/pkg/errs/*.go", "!$test"]
          deny:
            - pkg: mergeinsert/internal
            - pkg: mergeinsert/pkg/storage
            - pkg: mergeinsert/pkg/plan
            - pkg: mergeinsert/pkg/exec
        storage:
          files:
            - "**/pkg/storage/*.go"
            - "**/internal/{blob,deltalog,expr,keyindex,parquetio,schema,table,upkeep}/*.go"
            - "!$test"
          deny:
            - pkg: mergeinsert/pkg/plan
            - pkg: mergeinsert/pkg/exec
            - pkg: mergeinsert/internal/planner
        plan:
          files: ["**/pkg/plan/*.go", "**/internal/**/*.go", "!**/internal/datasettest/*.go", "!$test"]
          deny:
            - pkg: mergeinsert/pkg/exec
    errorlint:
      # Our readers return io.EOF itself, as io.Reader does.
      comparison: false

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
