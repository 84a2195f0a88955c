package redact

import (
	"reflect"
	"sync"

	"github.com/pystackx/pystackx/report"
)

// A textKind says how a field's text is masked.
type textKind int

const (
	// freeText is the kind of every string that kindOf does not list, so that a new field is masked.
	freeText textKind = iota
	// sourceCode has secrets only in its literals.
	sourceCode
	// commandLine is a list of words that are masked together.
	commandLine
	// location is a path or a host. Later steps need it, so it loses only what is surely a secret.
	location
	// identifier is never masked: signatures are made from these, or the schema fixes their form.
	identifier
)

// kindOf takes a field as "Type.Field". A named string type is an enumeration, and needs no row.
func kindOf(field string) textKind {
	switch field {
	case "Site.Source":
		return sourceCode
	case "Process.Command", "Other.Command":
		return commandLine
	case "Site.File", "Site.Module", "Generated.File", "Module.Path", "Mapping.Path", "Process.Executable", "Process.Core",
		"Process.Host", "Process.User", "Finding.Hosts", "Local.Name", "Group.Reports":
		return location
	case "Site.Function", "Site.Qualname", "Site.Symbol", "Site.Package", "Site.PackageVersion", "Generated.Function",
		"Crash.Cycle", "Crash.CxxException", "Crash.Signal", "Crash.Signature", "Crash.PreviousSignature",
		"Hang.Signature", "Hang.PreviousSignature", "Group.Signature", "Group.PreviousSignatures",
		"Report.Version", "Process.Arch", "Process.PythonVersion", "Process.RankVariable", "Thread.Syscall",
		"Module.BuildID", "Mapping.Permissions":
		return identifier
	}
	return freeText
}

// An inventory is all the texts of a value, found by reflection.
type inventory struct {
	texts    map[textKind][]*string
	commands []*[]string
	sites    []*report.Site
	locals   []*report.Local
	// stores put a map's entries back, as those can only be changed in a copy.
	stores []func()

	seen  map[*report.Site]bool
	plans map[reflect.Type][]plannedField
	// names has the words of the identifiers and locations.
	names func() map[string]bool
}

// A plannedField is one that can hold text.
type plannedField struct {
	index int
	kind  textKind
}

func takeInventory(pointer any) *inventory {
	all := &inventory{texts: map[textKind][]*string{}, seen: map[*report.Site]bool{}, plans: map[reflect.Type][]plannedField{}}
	all.names = sync.OnceValue(all.wordsOfNames)
	all.visit(reflect.ValueOf(pointer), freeText)
	return all
}

func (all *inventory) visit(value reflect.Value, as textKind) {
	switch value.Kind() {
	case reflect.String:
		if value.Len() > 0 && value.Type() == reflect.TypeFor[string]() {
			all.texts[as] = append(all.texts[as], value.Addr().Interface().(*string))
		}
	case reflect.Pointer:
		if !value.IsNil() && all.isFirstVisit(value) {
			all.visit(value.Elem(), as)
		}
	case reflect.Slice, reflect.Array:
		if as == commandLine {
			all.commands = append(all.commands, value.Addr().Interface().(*[]string))
			return
		}
		all.visitElements(value, as)
	case reflect.Struct:
		all.visitFields(value, all.planFor(value.Type()))
	case reflect.Map:
		for key, element := range value.Seq2() {
			keyCopy := all.visitCopy(key, as)
			elementCopy := all.visitCopy(element, as)
			all.stores = append(all.stores, func() {
				value.SetMapIndex(key, reflect.Value{})
				value.SetMapIndex(keyCopy, elementCopy)
			})
		}
	}
}

// visitElements looks up the plan of a list's structures once, as most of a report is lists of frames.
func (all *inventory) visitElements(list reflect.Value, as textKind) {
	if list.Len() == 0 {
		return
	}
	element := list.Type().Elem()
	if element.Kind() != reflect.Struct {
		for i := range list.Len() {
			all.visit(list.Index(i), as)
		}
		return
	}
	plan := all.planFor(element)
	for i := range list.Len() {
		all.visitFields(list.Index(i), plan)
	}
}

func (all *inventory) visitFields(structure reflect.Value, plan []plannedField) {
	if structure.Type() == reflect.TypeFor[report.Local]() {
		all.locals = append(all.locals, structure.Addr().Interface().(*report.Local))
	}
	for _, field := range plan {
		all.visit(structure.Field(field.index), field.kind)
	}
}

func (all *inventory) visitCopy(value reflect.Value, as textKind) reflect.Value {
	copied := reflect.New(value.Type()).Elem()
	copied.Set(value)
	all.visit(copied, as)
	return copied
}

// isFirstVisit is false for a site that was met before. A thousand threads may share a few dozen.
func (all *inventory) isFirstVisit(pointer reflect.Value) bool {
	site, isSite := reflect.TypeAssert[*report.Site](pointer)
	if !isSite {
		return true
	}
	if all.seen[site] {
		return false
	}
	all.seen[site] = true
	all.sites = append(all.sites, site)
	return true
}

func (all *inventory) planFor(structure reflect.Type) []plannedField {
	plan, isPlanned := all.plans[structure]
	if isPlanned {
		return plan
	}
	for i := range structure.NumField() {
		if field := structure.Field(i); field.IsExported() && mayHoldText(field.Type) {
			plan = append(plan, plannedField{i, kindOf(structure.Name() + "." + field.Name)})
		}
	}
	all.plans[structure] = plan
	return plan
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
