package pkg_test

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mergeinsert/internal/testkit/must"
)

// parseSources returns the files of the public packages, without their tests.
func parseSources(t *testing.T, positions *token.FileSet) (files []*ast.File) {
	for _, name := range must.Get(filepath.Glob("*/*.go")) {
		if !strings.HasSuffix(name, "_test.go") {
			files = append(files, must.Get(parser.ParseFile(positions, name, nil, parser.SkipObjectResolution)))
		}
	}
	if files == nil {
		t.Fatal("no source files")
	}
	return files
}

// TestExportsArePinned holds pkg/ to testdata/api.txt. Lines may be added to it, and never changed or removed.
func TestExportsArePinned(t *testing.T) {
	var exports []string
	for _, file := range parseSources(t, token.NewFileSet()) {
		ast.FileExports(file)
		for _, line := range declarations(file) {
			exports = append(exports, file.Name.Name+": "+line)
		}
	}
	pinned := strings.Split(strings.TrimSpace(string(must.Get(os.ReadFile("../testdata/api.txt")))), "\n")
	for _, line := range pinned {
		if !slices.Contains(exports, line) {
			t.Errorf("a promise is broken: %s", line)
		}
	}
	added := slices.DeleteFunc(exports, func(line string) bool { return slices.Contains(pinned, line) })
	if len(added) > 0 {
		t.Errorf("add to testdata/api.txt:\n%s", strings.Join(added, "\n"))
	}
}

// declarations has a line for each function, method, type, field and value.
func declarations(file *ast.File) (lines []string) {
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if node.Recv == nil {
				lines = append(lines, node.Name.Name+" "+typeText(node.Type))
			} else if hasExportedReceiver(node) {
				lines = append(lines, "("+typeText(node.Recv.List[0].Type)+")."+node.Name.Name+" "+typeText(node.Type))
			}
			return false
		case *ast.ValueSpec:
			for _, name := range node.Names {
				lines = append(lines, "value "+name.Name)
			}
		case *ast.TypeSpec:
			record, ok := node.Type.(*ast.StructType)
			if !ok {
				lines = append(lines, "type "+node.Name.Name+" "+typeText(node.Type))
				break
			}
			lines = append(lines, "type "+node.Name.Name+" struct")
			for _, field := range record.Fields.List {
				for _, name := range field.Names {
					lines = append(lines, node.Name.Name+"."+name.Name+" "+typeText(field.Type))
				}
			}
		}
		return true
	})
	return lines
}

// typeText leaves out the names of parameters and results, which no caller depends on.
func typeText(node ast.Expr) string {
	signature, ok := node.(*ast.FuncType)
	if !ok {
		return types.ExprString(node)
	}
	list := func(fields *ast.FieldList) string {
		var parts []string
		for _, field := range cmp.Or(fields, &ast.FieldList{}).List {
			parts = append(parts, slices.Repeat([]string{typeText(field.Type)}, max(len(field.Names), 1))...)
		}
		return "(" + strings.Join(parts, ", ") + ")"
	}
	return "func" + list(signature.Params) + " " + list(signature.Results)
}

// TestExportsNeedNoInternalType guards callers outside this module, who cannot name such a type.
func TestExportsNeedNoInternalType(t *testing.T) {
	positions := token.NewFileSet()
	for _, file := range parseSources(t, positions) {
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
