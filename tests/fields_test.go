package tests

import (
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

// A schemaNode is the part of JSON Schema that gives a document's shape.
type schemaNode struct {
	Ref        string                 `json:"$ref"`
	Defs       map[string]*schemaNode `json:"$defs"`
	Properties map[string]*schemaNode `json:"properties"`
	Items      *schemaNode            `json:"items"`
}

// jsonFields returns the types of a struct's fields by their names in JSON, with those of embedded structs.
func jsonFields(typ reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range typ.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "" && field.Anonymous:
			maps.Copy(fields, jsonFields(objectIn(field.Type)))
		case name == "-" || !field.IsExported():
		case name == "":
			fields[field.Name] = field.Type
		default:
			fields[name] = field.Type
		}
	}
	return fields
}

// objectIn returns the struct behind pointers and slices, or nil if JSON has no object there.
func objectIn(typ reflect.Type) reflect.Type {
	for typ.Kind() == reflect.Pointer || typ.Kind() == reflect.Slice {
		typ = typ.Elem()
	}
	if typ.Kind() != reflect.Struct || typ == reflect.TypeFor[time.Time]() {
		return nil
	}
	return typ
}

// Each object in the schema has exactly the fields of the struct that is written in its place.
func TestSchemaHasEveryField(t *testing.T) {
	t.Parallel()
	var schema schemaNode
	testbed.Check(t, json.Unmarshal([]byte(readFile(t, schemaFile)), &schema))
	type pair struct {
		typ  reflect.Type
		node *schemaNode
	}
	seen := map[pair]bool{}
	var compare func(string, reflect.Type, *schemaNode)
	compare = func(path string, typ reflect.Type, node *schemaNode) {
		for node != nil && (node.Items != nil || node.Ref != "") {
			if node.Items != nil {
				node = node.Items
			} else {
				node = schema.Defs[strings.TrimPrefix(node.Ref, "#/$defs/")]
			}
		}
		if node == nil {
			t.Errorf("docs/schema.json lacks %s", path)
			return
		}
		if typ == nil || seen[pair{typ, node}] {
			return
		}
		seen[pair{typ, node}] = true
		fields := jsonFields(typ)
		for name, field := range fields {
			compare(path+"."+name, objectIn(field), node.Properties[name])
		}
		for name := range node.Properties {
			if fields[name] == nil {
				t.Errorf("docs/schema.json has %s.%s, which is never written", path, name)
			}
		}
	}
	compare("report", reflect.TypeFor[report.Report](), schema.Defs["report"])
	compare("triage", reflect.TypeFor[report.Triage](), schema.Defs["triage"])
}

// manualTables returns the rows of each table in a page, by its first heading in lower case.
func manualTables(page string) map[string][]string {
	tables := map[string][]string{}
	for block := range strings.SplitSeq(page, "\n\n") {
		if rows := strings.Split(strings.TrimSpace(block), "\n"); len(rows) > 2 && strings.HasPrefix(block, "|") {
			tables[strings.ToLower(strings.Trim(strings.Split(rows[0], "|")[1], " `"))] = rows[2:]
		}
	}
	return tables
}

// An object is described in a table named after its type or its field, with each field in the first column.
// Failing that, the row of the field that holds it names all its fields.
func TestManualHasEveryField(t *testing.T) {
	t.Parallel()
	manual := readFile(t, "../docs/json.md")
	tables := manualTables(manual)
	tables["report"] = tables["document"]
	seen := map[reflect.Type]bool{}
	var check func(string, reflect.Type, string)
	check = func(holder string, typ reflect.Type, holderRow string) {
		if typ == nil || seen[typ] {
			return
		}
		rows := tables[strings.ToLower(typ.Name())]
		if rows == nil {
			rows = tables[holder]
		}
		seen[typ] = rows != nil
		for name, field := range jsonFields(typ) {
			quoted := "`" + name + "`"
			row := holderRow
			if rows != nil {
				i := slices.IndexFunc(rows, func(r string) bool { return strings.Contains(strings.Split(r, "|")[1], quoted) })
				row = ""
				if i >= 0 {
					row = rows[i]
				}
			}
			if !strings.Contains(row, quoted) {
				t.Errorf("docs/json.md does not describe %s where it describes %s (%s)", quoted, holder, typ)
			}
			if inner := objectIn(field); inner != typ {
				check(name, inner, row)
			}
		}
	}
	check("report", reflect.TypeFor[report.Report](), "")
	check("triage", reflect.TypeFor[report.Triage](), regexp.MustCompile("(?m)^`triage --json`.*(\n.+)*").FindString(manual))
}
