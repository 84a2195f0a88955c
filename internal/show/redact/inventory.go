package redact

import (
	"reflect"
	"sync"

	"github.com/pystackx/pystackx/report"
)

// An inventory is all the texts of a value, found by reflection.
type inventory struct {
	texts    [kindCount][]*string
	commands []*[]string
	sites    []*report.Site
	locals   []*report.Local
	// stores put a map's entries back, as an entry can only be changed in a copy.
	stores []func()
	// names has the words of the identifiers and locations.
	names func() map[string]bool

	seenSites map[*report.Site]bool
}

func takeInventory(pointer any) *inventory {
	all := &inventory{seenSites: map[*report.Site]bool{}}
	all.names = sync.OnceValue(all.wordsOfNames)
	value := reflect.ValueOf(pointer)
	if value.IsValid() && mayHoldText(value.Type()) {
		all.visitorOf(value.Type(), freeText)(value)
	}
	return all
}

// A visitor adds the texts in a value of one type to an inventory. All that follows from the type is worked out once,
// when the visitor is made, and not for each of a report's many frames.
type visitor func(reflect.Value)

// visitorOf takes a type that may hold text.
func (all *inventory) visitorOf(typ reflect.Type, kind textKind) visitor {
	switch typ.Kind() {
	case reflect.String:
		return func(text reflect.Value) {
			if text.Len() > 0 {
				all.texts[kind] = append(all.texts[kind], pointerTo[string](text))
			}
		}
	case reflect.Pointer:
		return all.pointerVisitor(typ, kind)
	case reflect.Struct:
		return all.structVisitor(typ)
	case reflect.Map:
		return all.mapVisitor(typ, kind)
	}
	return all.listVisitor(typ, kind)
}

func pointerTo[T any](value reflect.Value) *T { return value.Addr().Interface().(*T) }

// lazyVisitor makes a visitor when the first value comes. Most of a report's types are never met, and a type may
// contain itself.
func (all *inventory) lazyVisitor(typ reflect.Type, kind textKind) visitor {
	var visit visitor
	return func(value reflect.Value) {
		if visit == nil {
			visit = all.visitorOf(typ, kind)
		}
		visit(value)
	}
}

func (all *inventory) pointerVisitor(typ reflect.Type, kind textKind) visitor {
	visitTarget := all.lazyVisitor(typ.Elem(), kind)
	isSite := typ == reflect.TypeFor[*report.Site]()
	return func(pointer reflect.Value) {
		if pointer.IsNil() {
			return
		}
		if isSite && !all.addSite((*report.Site)(pointer.UnsafePointer())) {
			return
		}
		visitTarget(pointer.Elem())
	}
}

// addSite reports whether a site is new. A thousand threads may share a few dozen.
func (all *inventory) addSite(site *report.Site) (isNew bool) {
	if all.seenSites[site] {
		return false
	}
	all.seenSites[site] = true
	all.sites = append(all.sites, site)
	return true
}

func (all *inventory) listVisitor(typ reflect.Type, kind textKind) visitor {
	if kind == commandLine {
		return func(list reflect.Value) { all.commands = append(all.commands, pointerTo[[]string](list)) }
	}
	visitElement := all.lazyVisitor(typ.Elem(), kind)
	return func(list reflect.Value) {
		for i := range list.Len() {
			visitElement(list.Index(i))
		}
	}
}

func (all *inventory) structVisitor(typ reflect.Type) visitor {
	type textField struct {
		index int
		visit visitor
	}
	var fields []textField
	for i := range typ.NumField() {
		field := typ.Field(i)
		if field.IsExported() && mayHoldText(field.Type) {
			kind := kindOf(typ.Name() + "." + field.Name)
			fields = append(fields, textField{index: i, visit: all.visitorOf(field.Type, kind)})
		}
	}
	isLocal := typ == reflect.TypeFor[report.Local]()
	return func(structure reflect.Value) {
		if isLocal {
			all.locals = append(all.locals, pointerTo[report.Local](structure))
		}
		for _, field := range fields {
			field.visit(structure.Field(field.index))
		}
	}
}

func (all *inventory) mapVisitor(typ reflect.Type, kind textKind) visitor {
	visitCopyOfKey := all.copyVisitor(typ.Key(), kind)
	visitCopyOfElement := all.copyVisitor(typ.Elem(), kind)
	return func(entries reflect.Value) {
		for key, element := range entries.Seq2() {
			keyCopy := visitCopyOfKey(key)
			elementCopy := visitCopyOfElement(element)
			all.stores = append(all.stores, func() {
				entries.SetMapIndex(key, reflect.Value{})
				entries.SetMapIndex(keyCopy, elementCopy)
			})
		}
	}
}

// copyVisitor takes any type. Its function visits a copy of a value, and returns that copy.
func (all *inventory) copyVisitor(typ reflect.Type, kind textKind) func(reflect.Value) reflect.Value {
	visit := all.lazyVisitor(typ, kind)
	return func(value reflect.Value) reflect.Value {
		copied := reflect.New(typ).Elem()
		copied.Set(value)
		if mayHoldText(typ) {
			visit(copied)
		}
		return copied
	}
}

func mayHoldText(typ reflect.Type) bool {
	switch typ.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return mayHoldText(typ.Elem())
	case reflect.Struct, reflect.Map:
		return true
	}
	return typ == reflect.TypeFor[string]()
}

func (all *inventory) wordsOfNames() map[string]bool {
	words := map[string]bool{}
	isWordByte := func(c byte) bool { return isNameByte(c) && c != '.' }
	for _, names := range [][]*string{all.texts[identifier], all.texts[location]} {
		for _, name := range names {
			for start := 0; start < len(*name); {
				end := skip(*name, start, isWordByte)
				words[(*name)[start:end]] = true
				start = end + 1
			}
		}
	}
	return words
}
