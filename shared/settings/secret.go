package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSecretBytes leaves room for a bundle of every public certificate authority.
const maxSecretBytes = 1 << 20

// Secret is a value given in a variable, or in the file that its _FILE form names.
// It prints as its variable's name.
type Secret struct {
	// Variable is the form that was given.
	Variable string
	value    string
	path     string
}

// Secret returns one of the group's secrets, and notes a file that cannot be read.
func (g *Group) Secret(suffix Suffix) Secret {
	variable := g.Variable(suffix)
	if !g.Has(suffix) {
		return Secret{Variable: variable}
	}
	value, file := g.env.values[variable], g.env.Get(variable+fileSuffix)
	if !file.IsSet() {
		return Secret{Variable: variable, value: value}
	}
	file.group = g
	if value != "" {
		file.Reject("%s is set too; expected only one of them", variable)
	}
	secret := Secret{Variable: file.Variable, path: file.text}
	if _, err := secret.Read(); err != nil {
		file.Reject("%v", err)
	}
	return secret
}

// SecretFile returns the secret in a file that some other setting names.
func SecretFile(path string) Secret { return Secret{path: path} }

// IsSet reports whether either form was given.
func (s Secret) IsSet() bool { return s.value != "" || s.path != "" }

// Path returns the secret's file, or "" if it was given in place.
func (s Secret) Path() string { return s.path }

// String keeps the value out of anything formatted.
func (s Secret) String() string { return s.Variable }

// GoString does the same for %#v.
func (s Secret) GoString() string { return s.Variable }

// Read returns the value without surrounding space. A file is read on every call.
// An error names neither the content nor the path, which may be a misplaced secret.
func (s Secret) Read() (string, error) {
	if s.path == "" {
		return s.value, nil
	}
	data, err := readLimited(s.path)
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	if err != nil {
		return "", fmt.Errorf("expected the path of a readable file: %w", err)
	}
	// Windows editors and PowerShell write a byte order mark, often with UTF-16.
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || bytes.IndexByte(data, 0) >= 0 {
		return "", errors.New("expected a text file in UTF-8")
	}
	text := strings.TrimSpace(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)))
	if text == "" {
		return "", errors.New("the file is empty")
	}
	return text, nil
}

func readLimited(path string) ([]byte, error) {
	// Opening a pipe would block until someone wrote to it.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	file, err := os.Open(path) //nolint:gosec // The operator chooses the file.
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxSecretBytes+1))
	if len(data) > maxSecretBytes {
		return nil, errors.New("larger than 1 MiB")
	}
	return data, err
}
