package compat

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirscale/weir/internal/lab"
)

func TestGoAPI(t *testing.T) {
	var today []string
	paths, err := filepath.Glob("../../scaler/api/*/*.go")
	lab.Require(t, err)
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		lab.Require(t, err)
		for _, line := range exportsOf(file) {
			today = append(today, strings.TrimPrefix(filepath.Dir(path), "../../")+" "+line)
		}
	}
	lab.Require(t, missing(t, "go-api.txt", today))
}

// exportsOf lists a file's exported names with their types, and the values of its text constants.
func exportsOf(file *ast.File) (lines []string) {
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			receiver := typesOf(node.Recv)
			if node.Name.IsExported() && (receiver == "" || token.IsExported(strings.TrimPrefix(receiver, "*"))) {
				name := strings.TrimPrefix(receiver+"."+node.Name.Name, ".")
				lines = append(lines, "func "+name+"("+typesOf(node.Type.Params)+") ("+typesOf(node.Type.Results)+")")
			}
		case *ast.TypeSpec:
			if node.Name.IsExported() {
				lines = append(lines, typeLines(node)...)
			}
		case *ast.ValueSpec:
			lines = append(lines, valueLines(node)...)
		default:
			return true
		}
		return false
	})
	return lines
}

func typeLines(spec *ast.TypeSpec) []string {
	structure, isStruct := spec.Type.(*ast.StructType)
	if !isStruct {
		return []string{"type " + spec.Name.Name + " " + types.ExprString(spec.Type)}
	}
	lines := []string{"type " + spec.Name.Name + " struct"}
	for _, field := range structure.Fields.List {
		if field.Names == nil {
			lines = append(lines, "type "+spec.Name.Name+" embeds "+types.ExprString(field.Type))
		}
		for _, name := range field.Names {
			if name.IsExported() {
				lines = append(lines, "field "+spec.Name.Name+"."+name.Name+" "+types.ExprString(field.Type))
			}
		}
	}
	return lines
}

func valueLines(spec *ast.ValueSpec) (lines []string) {
	for i, name := range spec.Names {
		if !name.IsExported() {
			continue
		}
		line := "value " + name.Name
		if spec.Type != nil {
			line += " " + types.ExprString(spec.Type)
		}
		if i < len(spec.Values) {
			if literal, ok := spec.Values[i].(*ast.BasicLit); ok && literal.Kind == token.STRING {
				line += " = " + literal.Value
			}
		}
		lines = append(lines, line)
	}
	return lines
}

// typesOf leaves out the names of parameters, which a caller does not depend on.
func typesOf(list *ast.FieldList) string {
	if list == nil {
		return ""
	}
	var all []string
	for _, field := range list.List {
		all = append(all, slices.Repeat([]string{types.ExprString(field.Type)}, max(1, len(field.Names)))...)
	}
	return strings.Join(all, ", ")
}
