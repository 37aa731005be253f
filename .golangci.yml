version: "2"

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - lll
    - misspell
    - unconvert
  settings:
    depguard:
      rules:
        # The layers, from the top down. Each rule keeps one layer from being imported by those below it.
        exec:
          files:
            ["$all", "!$test", "!**/cmd/**", "!**/pkg/exec/**",
             "!**/internal/testkit/**"]
          deny: [pkg: mergeinsert/pkg/exec]
        merge:
          files:
            ["$all", "!$test", "!**/cmd/**", "!**/pkg/exec/**",
             "!**/internal/{merge,testkit}/**"]
          deny: [pkg: mergeinsert/internal/merge]
        source:
          files:
            ["$all", "!$test", "!**/cmd/**", "!**/pkg/exec/**",
             "!**/internal/{merge,source,testkit}/**"]
          deny: [pkg: mergeinsert/internal/source]
        plan:
          files:
            ["$all", "!$test", "!**/cmd/**", "!**/pkg/{exec,plan}/**",
             "!**/internal/{merge,source,testkit}/**"]
          deny: [pkg: mergeinsert/pkg/plan]
        storage:
          files:
            ["$all", "!$test", "!**/cmd/**", "!**/pkg/{exec,plan,storage}/**",
             "!**/internal/{merge,source,testkit}/**"]
          deny: [pkg: mergeinsert/pkg/storage]
        upkeep:
          files:
            ["$all", "!$test", "!**/cmd/**", "!**/pkg/{exec,plan,storage}/**",
             "!**/internal/{merge,source,upkeep,testkit}/**"]
          deny: [pkg: mergeinsert/internal/upkeep]
        table:
          files:
            ["$all", "!$test", "!**/cmd/**", "!**/pkg/{exec,plan,storage}/**",
             "!**/internal/{merge,source,upkeep,table,testkit}/**"]
          deny: [pkg: mergeinsert/internal/table]
        format:
          files:
            ["$all", "!$test", "!**/cmd/**", "!**/pkg/{exec,plan,storage}/**",
             "!**/internal/{merge,source,upkeep,table,format,testkit}/**"]
          deny: [pkg: mergeinsert/internal/format]
        sql:
          files:
            ["$all", "!$test", "!**/cmd/**", "!**/pkg/{exec,plan,storage}/**",
             "!**/internal/{merge,source,upkeep,table,format,sql,testkit}/**"]
          deny: [pkg: mergeinsert/internal/sql]
        column:
          files:
            ["$all", "!$test", "!**/cmd/**", "!**/pkg/{exec,plan,storage}/**",
             "!**/internal/{merge,source,upkeep,table,format,sql,column,testkit}/**"]
          deny: [pkg: mergeinsert/internal/column]
        blob:
          files:
            ["$all", "!$test", "!**/cmd/**", "!**/pkg/{exec,plan,storage}/**",
             "!**/internal/{merge,source,upkeep,table,format,sql,column,blob,testkit}/**"]
          deny: [pkg: mergeinsert/internal/blob]
        base:
          files:
            ["$all", "!$test", "!**/cmd/**", "!**/pkg/{exec,plan,storage}/**",
             "!**/internal/{merge,source,upkeep,table,format,sql,column,blob,base,testkit}/**"]
          deny: [pkg: mergeinsert/internal/base]
        memlimit:
          files:
            ["$all", "!$test", "!**/cmd/**", "!**/pkg/{exec,plan,storage,memlimit}/**",
             "!**/internal/{merge,source,upkeep,table,format,sql,column,blob,base,testkit}/**"]
          deny: [pkg: mergeinsert/pkg/memlimit]
        # Only one package picks a table's format, and only one a store.
        table-formats:
          files: ["$all", "!$test", "!**/internal/table/{delta,formats}/**", "!**/internal/testkit/**"]
          deny: [pkg: mergeinsert/internal/table/delta]
        iceberg:
          files: ["$all", "!$test", "!**/internal/table/{iceberg,formats}/**", "!**/internal/testkit/**"]
          deny: [pkg: mergeinsert/internal/table/iceberg]
        object-stores:
          files: ["$all", "!$test", "!**/internal/blob/**", "!**/internal/testkit/**"]
          deny:
            - pkg: mergeinsert/internal/blob/s3
            - pkg: mergeinsert/internal/blob/azure
            - pkg: mergeinsert/internal/blob/gcs
        testkit:
          files: ["$all", "!$test", "!**/internal/testkit/**"]
          deny: [pkg: mergeinsert/internal/testkit]
    errorlint:
      # Our readers return io.EOF itself, as io.Reader does.
      comparison: false
    lll:
      line-length: 120
      tab-width: 4

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
