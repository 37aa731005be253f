package pkg_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

// TestExportsNeedNoInternalType guards callers outside this module, who cannot name such a type.
func TestExportsNeedNoInternalType(t *testing.T) {
	names, err := filepath.Glob("*/*.go")
	if err != nil || len(names) == 0 {
		t.Fatal("no source files: ", err)
	}
	positions := token.NewFileSet()
	for _, name := range names {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(positions, name, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		internal := map[string]bool{}
		for _, spec := range file.Imports {
			if imported := strings.Trim(spec.Path.Value, `"`); strings.Contains(imported, "/internal/") {
				internal[path.Base(imported)] = true
				if spec.Name != nil {
					internal[spec.Name.Name] = true
				}
			}
		}
		ast.FileExports(file)
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.FuncDecl:
				node.Body = nil
				return node.Recv == nil || hasExportedReceiver(node)
			case *ast.SelectorExpr:
				if owner, ok := node.X.(*ast.Ident); ok && internal[owner.Name] {
					t.Errorf("%s: %s.%s is internal", positions.Position(node.Pos()), owner.Name, node.Sel.Name)
				}
			}
			return true
		})
	}
}

func hasExportedReceiver(method *ast.FuncDecl) bool {
	for node := range ast.Preorder(method.Recv.List[0].Type) {
		if name, ok := node.(*ast.Ident); ok {
			return name.IsExported()
		}
	}
	return false
}
