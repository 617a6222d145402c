// Package settings reads the environment variables of both programs.
//
// Reading a value never fails: a bad one is noted and its fallback returned, so
// that Err can list every mistake at once.
//
//	env := settings.Load(settings.Scaler, os.Environ())
//	for _, queue := range env.Groups(settings.Queue) {
//		most := queue.Get(settings.MaxReplicas).Int(0, 1, 10_000)
//		...
//	}
//	if err := env.Err(); err != nil {
//		...
//		os.Exit(settings.ExitStatus(err))
//	}
package settings

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Env holds one program's variables and the mistakes found in them so far.
// It is meant for start-up, and is not safe for concurrent use.
type Env struct {
	values   map[string]string
	groups   map[string]*Group // by the prefix that their variables share
	mistakes Mistakes
}

// Load sorts environ, which is in the form of os.Environ, into queues and
// brokers. It skips the other program's suffixes and notes unknown names.
func Load(program Program, environ []string) *Env {
	env := &Env{values: map[string]string{}, groups: map[string]*Group{}}
	for _, pair := range environ {
		if name, value, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "WEIR_") {
			env.values[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(env.values)) {
		switch {
		case isServiceLink(name, env.values[name]):
			delete(env.values, name)
		case strings.HasPrefix(name, Queue.prefix()):
			env.file(program, Queue, name)
		case strings.HasPrefix(name, Broker.prefix()):
			env.file(program, Broker, name)
		case !isServiceVariable(name):
			if meant, ok := misspelledGlobal(name); ok {
				env.Reject(name, "unknown setting; did you mean %s?", meant)
			}
		}
	}
	return env
}

var groupName = regexp.MustCompile(`^[A-Z0-9]+(_[A-Z0-9]+)*$`)

// file puts a variable in its group.
func (e *Env) file(program Program, kind Kind, variable string) {
	rest := strings.TrimPrefix(variable, kind.prefix())
	index := slices.IndexFunc(spellings, func(s spelling) bool { return strings.HasSuffix(rest, s.ending) })
	if index < 0 {
		if !isServiceVariable(variable) {
			e.Reject(variable, "unknown setting; did you mean %s?", nearestVariable(kind, rest))
		}
		return
	}
	match := spellings[index]
	name := strings.TrimSuffix(rest, match.ending)
	switch {
	case match.Only != "" && match.Only != kind:
		e.Reject(variable, "only %s* variables take _%s", match.Only.prefix(), match.Suffix)
	case !groupName.MatchString(name):
		e.Reject(variable, "expected a name of capital letters and digits, joined by single underscores, before %s", match.ending)
	case match.Program == program:
		e.group(kind, name).add(match.Suffix)
	}
}

func (e *Env) group(kind Kind, name string) *Group {
	prefix := kind.prefix() + name + "_"
	if e.groups[prefix] == nil {
		e.groups[prefix] = &Group{
			Kind: kind, Name: strings.ToLower(strings.ReplaceAll(name, "_", "-")), prefix: prefix, env: e,
		}
	}
	return e.groups[prefix]
}

// Groups returns, by name, the queues or brokers that have a setting for this program.
func (e *Env) Groups(kind Kind) []*Group {
	var groups []*Group
	for _, group := range e.groups {
		if group.Kind == kind {
			groups = append(groups, group)
		}
	}
	slices.SortFunc(groups, func(a, b *Group) int { return cmp.Compare(a.Name, b.Name) })
	return groups
}

// Get returns a variable by its full name.
func (e *Env) Get(variable string) Setting {
	return Setting{Variable: variable, text: Unquote(e.values[variable]), env: e}
}

// Group is the variables of one queue or broker.
type Group struct {
	Kind Kind
	// Name is NAME in lower case, with _ as -.
	Name   string
	prefix string
	given  []Suffix
	env    *Env
	// rejected is whether a mistake was noted through the group or its settings.
	rejected bool
}

func (g *Group) add(suffix Suffix) {
	if !g.Has(suffix) {
		g.given = append(g.given, suffix)
	}
}

// Has reports whether the group has a variable with suffix, in either form, even an empty one.
func (g *Group) Has(suffix Suffix) bool { return slices.Contains(g.given, suffix) }

// Given lists the suffixes that the group has.
func (g *Group) Given() []Suffix { return slices.Clone(g.given) }

// Variable returns the full name of the group's variable with suffix.
func (g *Group) Variable(suffix Suffix) string { return g.prefix + string(suffix) }

// Get returns one of the group's plain settings. Secrets come from Secret.
func (g *Group) Get(suffix Suffix) Setting {
	setting := g.env.Get(g.Variable(suffix))
	if !g.Has(suffix) {
		setting.text = "" // The variable, if there is one, belongs to a group with another name.
	}
	setting.group = g
	return setting
}

// IsSet reports whether the group has a value for suffix, in either form.
func (g *Group) IsSet(suffix Suffix) bool {
	return g.Has(suffix) && g.env.values[g.Variable(suffix)]+g.env.values[g.Variable(suffix)+fileSuffix] != ""
}

// Rejected reports whether a mistake has been noted in one of the group's values.
func (g *Group) Rejected() bool { return g.rejected }

// Reject notes a mistake in the group's variable with suffix, in the form that was given.
func (g *Group) Reject(suffix Suffix, format string, args ...any) {
	variable := g.Variable(suffix)
	if g.env.values[variable] == "" && g.env.values[variable+fileSuffix] != "" {
		variable += fileSuffix
	}
	g.rejected = true
	g.env.Reject(variable, format, args...)
}

// Unquote drops the quotes that an env file passes on where a shell would not.
func Unquote(text string) string {
	if n := len(text); n >= 2 && text[0] == text[n-1] && (text[0] == '"' || text[0] == '\'') {
		return strings.TrimSpace(text[1 : n-1])
	}
	return text
}
