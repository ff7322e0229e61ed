package simredis

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"
)

// The functions that stand in for two operators. No script can spell their names.
const concatName, moduloName = "(..)", "(%)"

var protos sync.Map // SHA-1 → *lua.FunctionProto

func compile(source string) (*lua.FunctionProto, error) {
	sha := digest(source)
	if proto, ok := protos.Load(sha); ok {
		return proto.(*lua.FunctionProto), nil
	}
	chunk, err := parse.Parse(strings.NewReader(source), "user_script")
	if err != nil {
		return nil, err
	}
	mendTree(reflect.ValueOf(chunk))
	proto, err := lua.Compile(chunk, "user_script")
	if err == nil {
		protos.Store(sha, proto)
	}
	return proto, err
}

// mendTree applies mend to every node, leaves first.
func mendTree(v reflect.Value) {
	switch v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			mendTree(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			mendTree(v.Field(i))
		}
	case reflect.Pointer:
		mendTree(v.Elem())
	case reflect.Interface:
		if !v.IsNil() {
			mendTree(v.Elem())
			v.Set(reflect.ValueOf(mend(v.Interface().(ast.PositionHolder))))
		}
	}
}

// mend replaces what gopher-lua does otherwise than Lua 5.1. One thing is left, since it would
// cost a call for each operator: '010' + 0 is 8. Pass such a text through tonumber.
func mend(node ast.PositionHolder) ast.PositionHolder {
	switch node := node.(type) {
	case *ast.AssignStmt:
		// It stores as it goes, so a, b = b, a does not swap. And it makes a call that is
		// assigned to a function's last parameter on top of the locals.
		if _, toVariable := node.Lhs[0].(*ast.IdentExpr); toVariable || len(node.Lhs) > 1 {
			return throughTemporaries(node)
		}
	case *ast.StringConcatOpExpr: // it writes numbers with more than 14 digits
		if rest, ok := node.Rhs.(*ast.FuncCallExpr); ok {
			if name, ok := rest.Func.(*ast.IdentExpr); ok && name.Value == concatName {
				return callTo(concatName, node, slices.Insert(rest.Args, 0, node.Lhs)...)
			}
		}
		return callTo(concatName, node, node.Lhs, node.Rhs)
	case *ast.ArithmeticOpExpr: // its remainder is slow, and exact where Lua's rounds
		if node.Operator == "%" {
			return callTo(moduloName, node, node.Lhs, node.Rhs)
		}
	}
	return node
}

func callTo(name string, origin ast.Expr, operands ...ast.Expr) ast.Expr {
	switch last := operands[len(operands)-1].(type) { // an operand is one value
	case *ast.FuncCallExpr:
		last.AdjustRet = true
	case *ast.Comma3Expr:
		last.AdjustRet = true
	}
	return at(origin, &ast.FuncCallExpr{Func: at(origin, &ast.IdentExpr{Value: name}), Args: operands, AdjustRet: true})
}

// throughTemporaries evaluates both sides into locals, then stores from right to left.
func throughTemporaries(assign *ast.AssignStmt) ast.Stmt {
	locals := at(assign, &ast.LocalAssignStmt{})
	temporary := func() ast.Expr {
		name := "(" + strconv.Itoa(len(locals.Names)) + ")"
		locals.Names = append(locals.Names, name)
		return at(assign, &ast.IdentExpr{Value: name})
	}
	for _, target := range assign.Lhs {
		if field, ok := target.(*ast.AttrGetExpr); ok {
			locals.Exprs = append(locals.Exprs, field.Object, field.Key)
			field.Object, field.Key = temporary(), temporary()
		}
	}
	locals.Exprs = append(locals.Exprs, assign.Rhs...)
	block := []ast.Stmt{locals}
	for _, target := range assign.Lhs {
		store := at(assign, &ast.AssignStmt{Lhs: []ast.Expr{target}, Rhs: []ast.Expr{temporary()}})
		block = slices.Insert(block, 1, ast.Stmt(store))
	}
	return at(assign, &ast.DoBlockStmt{Stmts: block})
}

// at gives node the lines of origin, for error messages.
func at[N ast.PositionHolder](origin ast.PositionHolder, node N) N {
	node.SetLine(origin.Line())
	node.SetLastLine(origin.LastLine())
	return node
}
